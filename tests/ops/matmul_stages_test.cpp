// Every kind of stage after a product, on layers narrow enough for one kernel and on wider ones.
#include <array>
#include <functional>

#include "support/checks.hpp"
#include "support/norms.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

using Maker = std::function<Scenario(DataType type, std::int64_t rows, std::int64_t width)>;

/// Each float type on five layers, one of which, in turn, is column-major and one misaligned.
void check_layers(const Maker& make) {
  int turn = 0;
  for (const DataType type : float_types) {
    for (const auto& [m, n, k] :
         {std::array{67, 50, 13}, {131, 64, 64}, {33, 128, 16}, {18, 256, 256}, {19, 257, 24}}) {
      Scenario s = after_product(make(type, m, n), k);
      if (++turn % 4 == 0) s.lay_out(column_major);
      if (turn % 7 == 0) s.lay_out({.offset = 1, .padding = 2});
      check_tightly(s);
    }
  }
}

TEST_CASE("a layer with a norm is right at every width and depth, and in place on its residual") {
  int turn = 0;
  for (const DataType type : float_types) {
    for (const auto& [n, k] : {std::pair{1, 1},
                               {8, 16},
                               {24, 7},
                               {32, 32},
                               {50, 13},
                               {64, 16},
                               {64, 64},
                               {64, 1000},
                               {96, 200},
                               {128, 64},
                               {128, 128},
                               {200, 50},
                               {256, 16},
                               {256, 256},
                               {257, 64},
                               {768, 96},
                               {4099, 8}}) {
      Scenario s = layer_scenario(type, n <= 128 ? 145 : n < 1000 ? 35 : 5, n, k);
      if (++turn % 2 == 0) s = in_place_on_residual(s);
      const reference::Expectation expectation = reference::evaluate(s);
      check(s, expectation);
      // Column-major throughout, or with the weights alone transposed.
      if (turn % 3 == 0) s.lay_out(column_major);
      s.arrays[s.factor].layout = column_major;
      check(s, expectation);
    }
  }
}

TEST_CASE("a bias and gelu follow a product") {
  check_layers([](DataType type, std::int64_t rows, std::int64_t width) {
    Scenario s = random_scenario(type, {rows, width});
    s.steps = {{Kind::bias, add_random(s, type, {width})}, activation_step({Algorithm::gelu_tanh})};
    return s;
  });
}

TEST_CASE("every activation follows a product") {
  for (int i = 0; i < algorithm_count; ++i) {
    Scenario s = product_scenario(float_types[i % 4], 20, 24, 16);
    s.steps = {activation_step({static_cast<Algorithm>(i)})};
    check(s);
  }
}

TEST_CASE("a product gives its rows' statistics, before they are rounded") {
  for (const bool squares : {false, true}) {
    check_layers([&](DataType type, std::int64_t rows, std::int64_t width) {
      Scenario s = random_scenario(type, {rows, width});
      Step statistics{.kind = Kind::row_statistics, .mean = s.add(type == f64 ? f64 : f32, {rows})};
      (squares ? statistics.mean_square : statistics.variance) = s.add(type == f64 ? f64 : f32, {rows});
      s.steps = {{Kind::bias, add_random(s, type, {width})},
                 binary_step(BinaryOp::add, add_random(s, type, s.shape())),
                 statistics};
      if (squares) s.steps[1].function = {Algorithm::relu};
      return s;
    });
  }
}

TEST_CASE("dropout with a mask, a residual, a tap and a norm follow a product") {
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    check_layers([&](DataType type, std::int64_t rows, std::int64_t width) {
      return fused_norm_scenario(kind, type, rows, width);
    });
  }
}

TEST_CASE("a norm's backward pass follows a product") {
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    check_layers([&](DataType type, std::int64_t rows, std::int64_t width) {
      return norm_backward_scenario(kind, type, rows, width);
    });
  }
}

TEST_CASE("an activation's backward pass, dropout's, and the bias's gradient follow a product") {
  check_layers([](DataType type, std::int64_t rows, std::int64_t width) {
    Scenario s = random_scenario(type, {rows, width});
    s.steps = {{.kind = Kind::dropout_backward, .tensor = add_random(s, u8, s.shape(), 0, 1.4), .p = 0.25F},
               {Kind::backward, add_random(s, type, s.shape()), Function{Algorithm::tanh}},
               {.kind = Kind::column_sums,
                .tensor = s.add(type == f64 ? f64 : f32, {width}),
                .accumulate = rows % 2 == 0}};
    return s;
  });
}

TEST_CASE("a product's taps need no destination") {
  check_layers([](DataType type, std::int64_t rows, std::int64_t width) {
    Scenario s = random_scenario(type, {rows, width});
    s.steps = {{Kind::with_derivative, s.destination, Function{Algorithm::swish}},
               {Kind::column_sums, s.add(type, {width})}};
    s.destination = absent;
    return s;
  });
}

TEST_CASE("a product adds to its destination, with operands by row and given statistics") {
  check_layers([](DataType type, std::int64_t rows, std::int64_t width) {
    Scenario s = random_scenario(type, {rows, width});
    s.destination = add_random(s, type, s.shape());
    s.steps = {binary_step(BinaryOp::mul, add_random(s, type, {rows, 1})),
               {.kind = Kind::normalize,
                .mean = add_random(s, f32, {rows}),
                .variance = add_random(s, f32, {rows}, 1, 2)},
               {.kind = Kind::sum, .scale = 0.5, .scalars = f32}};
    return s;
  });
}

TEST_CASE("an integer product is scaled, biased and quantised again") {
  for (const auto& [a, b] : {std::pair{u8, s8}, {s8, s8}, {s8, u8}, {u8, u8}}) {
    for (const auto& [m, n, k] : {std::array{67, 50, 13}, {131, 64, 64}, {19, 272, 1000}}) {
      Scenario s = product_scenario(a, {m, k}, b, {k, n});
      s.arrays[s.destination].type = a;
      s.steps = {{.kind = Kind::scale, .tensor = add_random(s, f32, {n}), .scale = 1e-3 / k},
                 {Kind::bias, add_random(s, f32, {n})},
                 activation_step({Algorithm::relu, 0.5}),
                 {.kind = Kind::quantize, .scale = 0.25, .zero_point = 3}};
      check_tightly(s);
    }
  }
}

TEST_CASE("a product is stored in mx blocks") {
  for (const DataType type : float_types) {
    for (const int n : {32, 96, 256, 288}) {
      Scenario s = product_scenario(type, 37, n, 24);
      s.arrays[s.destination].type = n % 64 == 0 ? f8_e5m2 : f8_e4m3;
      s.steps = {{Kind::quantize_mx, s.add(e8m0, {37, n / 32})}};
      check_tightly(s);
    }
  }
}

TEST_CASE("a product's rows far from zero keep their spread") {
  for (const int n : {4, 64, 260}) {
    Scenario s = product_scenario(f32, 20, n, 2);
    s.source = s.add(f32, {20, 2}, {200, 1});
    Values b(n, 200);
    for (int j = 0; j < n; ++j) b.push_back(j % 4);
    s.arrays[s.factor].values = b;
    s.steps = {{Kind::layernorm}};
    check_result(s, {-1.34163542, -0.44721181, 0.44721181, 1.34163542}, 1e-6);
  }
}

TEST_CASE("rows, dropout's indices and column sums span the batches of a product") {
  for (const DataType type : float_types) {
    for (const int axis : {1, 2}) {
      for (const Shape& b : {Shape{16, 40}, Shape{3, 16, 40}}) {
        Scenario s = product_scenario(type, {3, 21, 16}, type, b);
        s.steps = {{.kind = Kind::dropout, .p = 0.25F, .seed = 3, .dropout = {.first_index = 6}},
                   binary_step(BinaryOp::add, add_random(s, type, {3, 1, 40})),
                   {.kind = Kind::layernorm, .axis = axis},
                   {Kind::column_sums, s.add(f32, slice(s.shape(), axis, 3))}};
        check_tightly(s);
      }
    }
  }
}

TEST_CASE("a batch's rows may be scaled by an operand in another order than the destination's") {
  for (const DataType type : float_types) {
    Scenario s = product_scenario(type, {3, 21, 16}, type, {3, 16, 40});
    s.steps = {binary_step(BinaryOp::mul, add_random(s, type, {3, 21, 1}))};
    s.arrays[s.destination].type = type;
    s.arrays[s.destination].layout = column_major;
    check(s);
  }
}

TEST_CASE("the column sums of a product with no rows are 0") {
  Scenario s = product_scenario(f32, 0, 5, 3);
  s.steps = {{Kind::column_sums, s.add(f32, {5})}};
  check(s, {{s.steps[0].tensor, within(Values(5, 0))}});
}

}  // namespace
}  // namespace epifuse::test
