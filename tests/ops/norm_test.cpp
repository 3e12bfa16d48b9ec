#include <algorithm>

#include "support/checks.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

constexpr Kind norms[] = {Kind::layernorm, Kind::rmsnorm};
constexpr Layout layouts[] = {row_major, column_major};
/// The published answers have seven or eight digits.
constexpr double digits = 1e-6;

/// Shapes that reach each family of kernels: short rows, medium ones, and rows too long for registers.
const Shape families[] = {{37, 8}, {9, 200}, {5, 3000}, {2, 70000}};

TEST_CASE("a row far from zero keeps its spread") {
  for (const DataType type : {f32, f64}) {
    for (const Shape& shape : families) {
      for (const Layout& layout : layouts) {
        Scenario s = make_scenario(type, shape, {40000, 40001, 40002, 40003}, {{Kind::layernorm}});
        s.lay_out(layout);
        check_result(s, {-1.34163542, -0.44721181, 0.44721181, 1.34163542}, 4 * digits);
      }
    }
  }
}

TEST_CASE("16-bit rows are summed in a wider type") {
  for (const Shape& shape : families) {
    const Scenario s =
        make_scenario(f16, shape, {8000, -8000, 4000, 0}, {{.kind = Kind::rmsnorm, .epsilon = 1e-6}});
    check_result(s, {1.3330078, -1.3330078, 0.6665039, 0});
  }
}

TEST_CASE("each operand in turn may start one element into its buffer") {
  const Values wanted = {-1.5275238, -1.0910884, -0.6546530, -0.2182177,
                         0.2182177,  0.6546530,  1.0910884,  1.5275238};
  for (const DataType type : float_types) {
    Scenario known = make_scenario(type, {8}, {0, 1, 2, 3, 4, 5, 6, 7});
    known.steps = {
        {.kind = Kind::layernorm, .gamma = known.add(type, {8}, {1}), .beta = known.add(type, {8}, {0})}};
    for (Array& array : known.arrays) {
      known.lay_out(row_major);
      array.layout.offset = 1;
      check_result(known, wanted, std::max(digits, tolerance_of(type)));
    }
    for (Scenario s : {fused_norm_scenario(Kind::layernorm, type, 5, 256),
                       norm_backward_scenario(Kind::layernorm, type, 5, 256)}) {
      for (Array& array : s.arrays) {
        s.lay_out(row_major);
        array.layout.offset = 1;
        check(s);
      }
    }
  }
}

TEST_CASE("column-major and strided rows are normalised where they lie") {
  for (const Layout& layout :
       {column_major, Layout{.padding = 2, .step = 3}, Layout{.column_major = true, .step = 2}}) {
    Scenario s = make_scenario(f32, {2, 3}, {1, 2, 3, 4, 6, 11}, {{Kind::layernorm}});
    s.lay_out(layout);
    check(s,
          {{s.destination, within({-1.2247357, 0, 1.2247357, -1.0190487, -0.3396829, 1.3587317}, digits)}});
  }
}

TEST_CASE("parameter gradients count the rows of a partial block") {
  for (const DataType type : float_types) {
    for (const Layout& layout : layouts) {
      Scenario s = make_scenario(type, {257, 64}, {1});
      const Id dgamma = s.add(f32, {64});
      const Id dbeta = s.add(f32, {64});
      s.steps = {{.kind = Kind::layernorm_backward,
                  .tensor = s.add(type, {257, 64}, {1, -1}),
                  .gamma = s.add(type, {64}, {1}),
                  .dgamma = dgamma,
                  .dbeta = dbeta,
                  .mean = s.add(f32, {257}, {0}),
                  .variance = s.add(f32, {257}, {1})}};
      s.lay_out(layout);
      Values alternating;
      for (int j = 0; j < 64; ++j) alternating.push_back(j % 2 == 0 ? 256.998715 : -256.998715);
      check(s, {{dbeta, within(Values(64, 257))}, {dgamma, within(alternating, 0, 4 * digits)}});
    }
  }
}

TEST_CASE("a constant row gives beta, its value as the mean, and no variance") {
  for (const DataType type : float_types) {
    for (const Shape& shape : {Shape{37, 1}, Shape{37, 7}, Shape{9, 201}, Shape{5, 3001}, Shape{2, 70001}}) {
      for (const Layout& layout : layouts) {
        Scenario s = make_scenario(type, shape, {1234.567});
        const Id mean = s.add(type == f64 ? f64 : f32, {shape[0]});
        const Id variance = s.add(f32, {shape[0]});
        s.steps = {{.kind = Kind::layernorm,
                    .gamma = add_random(s, type, {shape[1]}),
                    .beta = s.add(type, {shape[1]}, {0.5}),
                    .mean = mean,
                    .variance = variance}};
        s.lay_out(layout);
        // One rounding of the mean, times 1 / sqrt(epsilon), would already be 0.02.
        check(s, {{s.destination, within(Values(shape.size(), 0.5), 1e-5)},
                  {mean, within(Values(shape[0], s.arrays[s.source].values[0]), 0, tolerance_of(f32))},
                  {variance, within(Values(shape[0], 0), 1e-12)}});
      }
    }
  }
}

void check_rows_of(DataType type, double centre, double spread, double epsilon = 1e-5) {
  for (const Kind kind : norms) {
    for (const Shape& shape : families) {
      Scenario s = norm_scenario(kind, type, shape[0], shape[1]);
      s.source = add_random(s, type, shape, centre - spread, centre + spread);
      s.steps[0].epsilon = epsilon;
      const reference::Expectation expectation = reference::evaluate(s);
      REQUIRE_FALSE(expectation.at(s.destination)[0].accepts_anything());
      for (const Layout& layout : layouts) {
        s.lay_out(layout);
        check(s, expectation);
      }
    }
  }
}

TEST_CASE("rows whose mean is far above their spread") {
  check_rows_of(f32, 1000, 1);
  check_rows_of(f64, -1e9, 1);
}

TEST_CASE("rows whose squares overflow f32") {
  check_rows_of(f32, 0, 1e25);
  check_rows_of(bf16, 3e25, 1e25);
}

TEST_CASE("an epsilon of 0 is allowed") { check_rows_of(f32, 0, 1e-6, 0); }

TEST_CASE("with an epsilon of 0, rows whose squares underflow f32 are normalised") {
  constexpr double unit = 0x1p-100;
  for (const double centre : {0.0, 4096 * unit}) {
    for (const Shape& shape : {Shape{8, 2}, Shape{8, 770}, Shape{4, 20000}}) {
      for (const Layout& layout : layouts) {
        Scenario s = make_scenario(f32, shape, {centre - unit, centre + unit},
                                   {{.kind = Kind::layernorm, .epsilon = 0}});
        s.lay_out(layout);
        check_result(s, {-1, 1}, tolerance_of(f32));
      }
    }
  }
}

TEST_CASE("a NaN or an infinity spoils its own row and no other") {
  for (const Shape& shape : families) {
    for (const double special : {nan, inf}) {
      for (const Layout& layout : layouts) {
        Scenario s = norm_scenario(Kind::layernorm, f32, shape[0], shape[1]);
        s.arrays[s.source].values[shape[1] - 1] = special;
        s.lay_out(layout);
        check(s);
      }
    }
  }
}

TEST_CASE("a row is every axis from the given one on") {
  const Shape shape = {2, 3, 4, 5};
  for (int axis = -4; axis < 4; ++axis) {
    for (const Layout& layout : layouts) {
      const int first = (axis + 4) % 4;
      Scenario s = random_scenario(f32, shape);
      s.steps = {{.kind = Kind::layernorm,
                  .gamma = add_random(s, f32, slice(shape, first, 4)),
                  .mean = s.add(f32, slice(shape, 0, first)),
                  .axis = axis}};
      s.lay_out(layout);
      check(s);
    }
  }
}

TEST_CASE("a mean square below the squared mean counts as no variance") {
  Scenario s = make_scenario(f32, {3, 50}, {3});
  s.steps = {{.kind = Kind::normalize,
              .mean = s.add(f32, {3}, {2}),
              .mean_square = s.add(f32, {3}, {3.5}),
              .epsilon = 0.25}};
  check_result(s, {2}, tolerance_of(f32));
}

TEST_CASE("a norm, an activation and a quantised store are one call") {
  for (const Shape& shape : families) {
    Scenario s = fused_norm_scenario(Kind::layernorm, f16, shape[0], shape[1]);
    s.steps.push_back(activation_step({Algorithm::swish}));
    s.steps.push_back({.kind = Kind::quantize, .scale = 0.05, .zero_point = -3});
    s.arrays[s.destination].type = s8;
    check(s);
  }
}

TEST_CASE("a norm's backward pass, a store, dropout and the bias's gradient are one call") {
  for (const Shape& shape : families) {
    for (const Layout& layout : layouts) {
      Scenario s = norm_backward_scenario(Kind::layernorm, bf16, shape[0], shape[1]);
      s.steps[0].accumulate = true;
      s.steps.push_back({Kind::store, s.add(bf16, shape)});
      s.steps.push_back(
          {.kind = Kind::dropout_backward, .tensor = add_random(s, u8, shape, 0, 1.4), .p = 0.25F});
      s.steps.push_back({Kind::column_sums, s.add(f32, {shape[1]})});
      s.lay_out(layout);
      check(s);
    }
  }
}

}  // namespace
}  // namespace epifuse::test
