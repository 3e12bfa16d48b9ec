#include <utility>

#include <epifuse/ops/stages.hpp>

#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

TEST_CASE("every binary op takes every pair of special values") {
  const Values special = {nan, -inf, -2, -0.5, 0, 0.5, 2, 3, inf};
  for (const DataType type : float_types) {
    for (int op = 0; op <= static_cast<int>(BinaryOp::prelu); ++op) {
      Scenario s = make_scenario(type, {9, 81}, special);
      s.steps = {binary_step(static_cast<BinaryOp>(op), s.add(type, {9, 1}, special))};
      check(s);
    }
  }
}

TEST_CASE("min and max give NaN if either side is NaN") {
  for (const BinaryOp op : {BinaryOp::min, BinaryOp::max}) {
    Scenario s = make_scenario(f32, {67, 3}, {nan, 1, 2});
    s.steps = {binary_step(op, s.add(f32, {3}, {1, nan, 2}))};
    check_result(s, {nan, nan, 2});
  }
}

TEST_CASE("select keeps the value wherever the condition is not 0, and ignores the other side") {
  Scenario s = make_scenario(f32, {67, 4}, {1, 2, nan, 4});
  s.steps = {{.kind = Kind::select,
              .tensor = s.add(f32, {4}, {nan, inf, 30, 40}),
              .condition = s.add(s8, {4}, {-128, 1, 0, 0})}};
  check_result(s, {1, 2, 30, 40});
}

TEST_CASE("every sum reads what the destination held before the call") {
  Scenario s = make_scenario(f32, {131}, {1});
  s.steps = {{.kind = Kind::sum, .scale = 2, .zero_point = 1}, {.kind = Kind::sum, .scale = -1}};
  s.arrays[s.destination] = {s8, {131}, Values(131, 10), {}};
  check_result(s, {1 + 2 * (10 - 1) - 10});
}

TEST_CASE("an operand broadcasts on any set of axes, in any layout") {
  const Shape shape = {3, 2, 5, 8};
  for (unsigned axes = 0; axes < 16; ++axes) {
    for (const Layout& layout : {row_major, column_major}) {
      Shape part = shape;
      for (int axis = 0; axis < 4; ++axis) part[axis] = (axes >> axis & 1U) != 0 ? 1 : shape[axis];
      Scenario s = random_scenario(f32, shape);
      s.lay_out(layout);
      s.steps = {binary_step(BinaryOp::sub, add_random(s, bf16, part))};
      check(s);
    }
  }
}

TEST_CASE("transpose, per_row and per_column describe an operand with no copy") {
  Scenario s = make_scenario(f32, {2, 3}, {0});
  const Id matrix = s.add(f32, {3, 2}, {1, 2, 3, 4, 5, 6});
  const Id rows = s.add(s8, {2}, {10, 20});
  const Id columns = s.add(f16, {3}, {100, 200, 300});
  const Trial trial(s);
  for (const Target& target : targets()) {
    Arguments arguments = trial.prepare(target);
    arguments.chain.push_back(add(transpose(trial.tensor(target, matrix))) |
                              add(per_row(trial.tensor(target, rows))) |
                              add(per_column(trial.tensor(target, columns))));
    CHECK_MESSAGE(trial.values(trial.finish(target, arguments), s.destination) ==
                      Values({111, 213, 315, 122, 224, 326}),
                  target.name);
  }
}

TEST_CASE("a copy of a chain is not changed by what is added to the original") {
  const Trial trial(make_scenario(f32, {2}, {-1, 2}, {activation_step({Algorithm::relu})}));
  for (const Target& target : targets()) {
    Arguments original = trial.prepare(target);
    const Arguments copy = original;
    original.chain.push_back(add(10));
    CHECK(trial.values(trial.finish(target, copy), trial.scenario().destination) == Values({0, 2}));
    CHECK(trial.values(trial.finish(target, original), trial.scenario().destination) == Values({10, 12}));
  }
}

TEST_CASE("48 stages fit, even if each has two steps and one is a backward norm") {
  Scenario s = random_scenario(f32, {5, 40});
  for (int i = 0; i < 47; ++i)
    s.steps.push_back({.kind = Kind::quantize, .scale = i % 2 == 0 ? 2 : 0.5, .zero_point = 1});
  s.steps.push_back({.kind = Kind::layernorm_backward,
                     .tensor = add_random(s, f32, {5, 40}),
                     .gamma = add_random(s, f32, {40}),
                     .dgamma = s.add(f32, {40}),
                     .dbeta = s.add(f32, {40}),
                     .mean = add_random(s, f32, {5}),
                     .variance = add_random(s, f32, {5}, 1, 2)});
  check(s);
}

TEST_CASE("an mx scale follows the block's largest magnitude, and elements are limited") {
  // The blocks: all zero; a peak that lands above the type's largest value; tiny; huge; not finite.
  const Values peaks = {0, -1.99, 0x1p-130, 0x1.8p127, inf, nan};
  Values values;
  for (const double peak : peaks) {
    values.insert(values.end(), 31, std::isfinite(peak) ? peak / 4 : 1);
    values.push_back(peak);
  }
  for (const Layout& layout : {row_major, column_major}) {
    Scenario s = make_scenario(f32, {3, 64}, values);
    const Id scales = s.add(u8, {3, 2});
    s.steps = {{Kind::quantize_mx, scales}};
    s.lay_out(layout);
    for (const DataType type : {f8_e4m3, f8_e5m2}) {
      s.arrays[s.destination].type = type;
      const double top = type == f8_e4m3 ? 8 : 15;
      reference::Expectation expectation = reference::evaluate(s);
      CHECK(expectation[s.destination][63].highest == (type == f8_e4m3 ? -448 : -57344));
      expectation[scales] = within({0, 127 - top, 0, 254 - top, 255, 255});
      check(s, expectation);
    }
  }
}

TEST_CASE("column sums count each of very many rows once, and stay accurate") {
  constexpr std::int64_t rows = 500009;
  for (const Layout& layout : {row_major, column_major}) {
    Scenario s;
    s.source = s.add(f32, {rows, 2}, {1, 0.1}, layout);
    const Id sums = s.add(f32, {2});
    s.steps = {{Kind::column_sums, sums}};
    // Adding the rows one by one in f32 would be off by half a percent.
    check(s, {{sums, {within({rows})[0], within({0.1 * rows}, 0, 2e-5)[0]}}});
  }
}

TEST_CASE("large tensors are right in every pairing of layouts") {
  for (const DataType type : {f16, f32}) {
    for (const Layout& from : {row_major, column_major, Layout{.offset = 1, .padding = 3}}) {
      for (const Layout& to : {row_major, column_major}) {
        Scenario s = random_scenario(type, {521, 264});
        s.steps = {{Kind::bias, add_random(s, type, {264})}};
        s.arrays[s.source].layout = from;
        s.arrays[s.destination].layout = to;
        check(s);
      }
    }
  }
}

TEST_CASE("post-ops in their usual order are right with any of them left out") {
  for (const DataType source : {f16, bf16, f32, f64, s32}) {
    const DataType type = source == s32 ? f32 : source;
    for (int absent_step = 0; absent_step < 12; ++absent_step) {
      const std::int64_t n = absent_step % 3 == 0 ? 37 : 72;
      const bool quantized = absent_step % 2 == 0;
      Scenario s = random_scenario(source, {36, n});
      s.steps = {{.kind = Kind::scale, .tensor = add_random(s, type, {n}), .scale = 0.75},
                 {Kind::bias, add_random(s, type, {n})},
                 activation_step({Algorithm::swish}),
                 binary_step(BinaryOp::mul, add_random(s, type, {36, n})),
                 binary_step(BinaryOp::add, add_random(s, type, {36, n}))};
      if (quantized) {
        s.steps[3] = std::exchange(s.steps[2], {.kind = Kind::dropout, .p = 0.25F, .seed = 3});
        s.steps.push_back({.kind = Kind::quantize, .scale = 0.125, .zero_point = -3});
      }
      s.arrays[s.destination].type = quantized ? s8 : type;
      if (absent_step < 10) s.steps.erase(s.steps.begin() + absent_step / 2);
      if (absent_step % 5 == 0) s.lay_out(column_major);
      check(s);
    }
  }
}

TEST_CASE("a bias and an activation may come before mx blocks") {
  for (const DataType type : {f16, bf16, f32}) {
    for (const Layout& layout : {row_major, column_major, Layout{.offset = 1}}) {
      Scenario s = random_scenario(type, {36, 96});
      s.steps = {{Kind::bias, add_random(s, type, {96})},
                 activation_step({Algorithm::gelu_erf}),
                 {Kind::quantize_mx, s.add(e8m0, {36, 3})}};
      s.arrays[s.destination].type = f8_e4m3;
      s.lay_out(layout);
      check_tightly(s);
    }
  }
}

TEST_CASE("a long line is right to both ends, whatever its start and length") {
  constexpr std::int64_t length = (1 << 22) + 21;
  Scenario s = make_scenario(f16, {length}, Random(0).values(1009));
  s.steps = {{.kind = Kind::dropout, .p = 0.25F, .seed = 3, .dropout = {.first_index = 3}},
             binary_step(BinaryOp::add, s.add(f16, {length}, {1, 2, 3}))};
  const reference::Expectation expectation = reference::evaluate(s);
  for (const int offset : {0, 3}) {
    s.lay_out({.offset = offset});
    check(s, expectation, {targets().back()});
  }
}

}  // namespace
}  // namespace epifuse::test
