#include <algorithm>
#include <cmath>

#include "reference/formats.hpp"
#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

constexpr DataType narrow_types[] = {f16, bf16, f8_e4m3, f8_e5m2, s8, u8};

Values every_value(DataType type) {
  Values values;
  for (std::uint32_t pattern = 0; pattern < 1U << 8 * size_of(type); ++pattern) {
    values.push_back(reference::decode(type, &pattern));
  }
  return values;
}

Scenario conversion(DataType from, const Values& values, DataType to, std::vector<Step> steps = {}) {
  Scenario s = make_scenario(from, {std::ssize(values)}, values, std::move(steps));
  s.arrays[s.destination].type = to;
  return s;
}

/// Converts enough copies to reach both a vector loop's body and its tail.
void check_conversion(DataType from, const Values& values, DataType to, const Values& wanted,
                      const std::vector<Step>& steps = {}) {
  Values repeated;
  for (int copy = 0; copy < 67; ++copy) repeated.insert(repeated.end(), values.begin(), values.end());
  for (const Values& input : {values, repeated}) check_result(conversion(from, input, to, steps), wanted);
}

TEST_CASE("the reference knows the formats' landmarks") {
  const auto decode = [](DataType type, std::uint32_t pattern) { return reference::decode(type, &pattern); };
  CHECK(decode(f16, 0x7bff) == 65504);
  CHECK(decode(f16, 0x8001) == -0x1p-24);
  CHECK(decode(bf16, 0x3fc0) == 1.5);
  CHECK(decode(f8_e4m3, 0x7e) == 448);
  CHECK(std::isnan(decode(f8_e4m3, 0x7f)));
  CHECK(decode(f8_e5m2, 0xfc) == -inf);
  CHECK(reference::round_to(f16, 2049) == 2048);
  CHECK(reference::round_to(f16, 2051) == 2052);
  CHECK(reference::round_to(f16, 65520) == inf);
  CHECK(reference::round_to(f8_e4m3, 464) == 448);
  CHECK(std::isnan(reference::round_to(f8_e4m3, 465)));
}

TEST_CASE("every narrow value widens exactly, and a copy keeps it") {
  for (const DataType type : {f16, bf16, f8_e4m3, f8_e5m2, e8m0, s8, u8}) {
    const Values values = every_value(type);
    for (const DataType to : {f32, f64, type}) check_result(conversion(type, values, to), values);
  }
}

TEST_CASE("a store rounds once, to nearest even, at every boundary of a narrow type") {
  for (const DataType type : narrow_types) {
    Values grid = every_value(type);
    std::erase_if(grid, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(grid);
    // One more step at each end gives the boundaries of overflow.
    grid.push_back(2 * grid.back() - grid[grid.size() - 2]);
    grid.insert(grid.begin(), 2 * grid[0] - grid[1]);
    for (const DataType from : {f32, f64}) {
      Values values = {nan, inf, -inf, 0x1p100, -0x1p100};
      for (std::size_t i = 1; i < grid.size(); ++i) {
        const double tie = (grid[i - 1] + grid[i]) / 2;
        values.push_back(tie);
        for (const float side : {-INFINITY, INFINITY}) {
          values.push_back(from == f64 ? std::nextafter(tie, double{side})
                                       : std::nextafter(static_cast<float>(tie), side));
        }
      }
      check_result(conversion(from, values, type), values);
    }
  }
}

TEST_CASE("integer stores saturate, and NaN stores 0") {
  const Values values = {nan, inf, -inf, 3e9, -3e9, 300, -300, 0.5, 1.5, -2.5};
  for (const DataType from : {f32, f64}) {
    const double top = from == f32 ? 2147483520 : 2147483647;
    check_conversion(from, values, s32, {0, top, -0x1p31, top, -0x1p31, 300, -300, 0, 2, -2});
    check_conversion(from, values, s8, {0, 127, -128, 127, -128, 127, -128, 0, 2, -2});
    check_conversion(from, values, u8, {0, 255, 0, 255, 0, 255, 0, 0, 2, 0});
  }
}

TEST_CASE("quantisation scales and adds the zero point before it limits and rounds") {
  const Step half{.kind = Kind::quantize, .scale = 0.5, .zero_point = 1};
  check_conversion(f32, Values(10, 0x1p32), u8, {255}, {half});
  check_conversion(f32, {0.25, 0.75, -0.75, -64.5, -100}, s8, {2, 2, 0, -128, -128}, {half});
}

TEST_CASE("the destination scale divides, and does not multiply by a reciprocal") {
  for (const double scale : {3.0, 7.0, 49.0}) {
    Values ties;
    Values rounded;
    for (int i = -120; i < 120; ++i) {
      ties.push_back((i + 0.5) * scale);
      rounded.push_back(i % 2 == 0 ? i : i + 1);
    }
    check_result(conversion(f32, ties, s8, {{.kind = Kind::quantize, .scale = scale}}), rounded);
  }
}

TEST_CASE("an s32 source is rounded to f32, or kept whole in an f64 pipeline") {
  const Values values = {16777217, 16777219, -2147483647, 2147483647};
  check_conversion(s32, values, f32, {16777216, 16777220, -0x1p31, 0x1p31});
  check_conversion(s32, values, f64, values);
}

TEST_CASE("values between stages are not rounded to the storage type") {
  const auto constant = [](BinaryOp op, double value) {
    return Step{.kind = Kind::binary, .op = op, .scale = value};
  };
  for (const DataType type : {f16, bf16}) {
    Scenario s = make_scenario(type, {67, 3}, {1, 3, -5});
    s.steps = {constant(BinaryOp::add, 1 << 20),
               {Kind::store, s.add(type, s.shape())},
               constant(BinaryOp::sub, 1 << 20)};
    check_result(s, {1, 3, -5});
  }
}

TEST_CASE("one f64 operand makes the whole pipeline f64") {
  Scenario s = make_scenario(f32, {67}, {1});
  s.steps = {{.kind = Kind::binary, .op = BinaryOp::add, .scale = 0x1p-40},
             binary_step(BinaryOp::sub, s.add(f64, {}, {1}))};
  check_result(s, {0x1p-40});
}

}  // namespace
}  // namespace epifuse::test
