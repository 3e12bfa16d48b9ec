// The CPU's loops that take several steps at once, its large tiles, and its stores past the caches.
#include <algorithm>
#include <cmath>
#include <iterator>

#include "support/checks.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

std::vector<Target> host_fast_targets() {
  std::vector<Target> found;
  std::ranges::copy_if(targets(), std::back_inserter(found), [](const Target& target) {
    return !target.gpu && target.options.path != Path::kokkos;
  });
  return found;
}

/// A product or a sum with a number, or with a tensor that varies by row, by column or by both.
Step random_operand_step(Scenario& s, BinaryOp op, DataType type, Random& random) {
  if (random.chance(0.2)) return {.kind = Kind::binary, .op = op, .scale = 1.5};
  const Shape shape = s.shape();
  return binary_step(op, add_random(s, type, random.pick({shape, Shape{shape[1]}, Shape{shape[0], 1}})));
}

TEST_CASE("products and sums around an activation are right in every arrangement") {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const DataType type = random.pick({f32, f32, f64, bf16});
    const Shape shape = {random.pick({1, 3, 17, 70}), random.pick({5, 33, 255, 256, 300, 1001})};
    Scenario s = random_scenario(type, shape);
    const auto maybe = [&](BinaryOp op) {
      if (random.chance(0.5)) s.steps.push_back(random_operand_step(s, op, type, random));
    };
    if (random.chance(0.2)) {
      s.steps.push_back({Kind::backward, add_random(s, type, shape), Function{Algorithm::tanh}});
    } else {
      maybe(BinaryOp::mul);
      maybe(BinaryOp::add);
      if (random.chance(0.7)) s.steps.push_back(activation_step({Algorithm::tanh}));
    }
    maybe(BinaryOp::mul);
    maybe(BinaryOp::add);
    if (random.chance(0.3)) s.destination = s.source;
    s.lay_out(random.pick({row_major, column_major, Layout{.offset = 1, .padding = 3}}));
    check(s, host_fast_targets());
  }
}

TEST_CASE("outputs too large for the caches are right at any alignment") {
  for (const auto& [width, offset] : {std::pair{1024, 0}, {1001, 3}}) {
    Scenario elements = random_scenario(f64, {2100, width});
    elements.steps = {{Kind::bias, add_random(elements, f64, {width})}, activation_step({Algorithm::relu})};
    for (Scenario s : {elements, norm_scenario(Kind::layernorm, f64, 2100, width)}) {
      s.lay_out({.offset = offset});
      check(s, host_fast_targets());
    }
  }
}

TEST_CASE("cheap activations on 16-bit types are right with operands, on any line and in place") {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    const DataType type = random.pick({f16, bf16});
    const Shape shape = {random.pick({1, 3, 40}), random.pick({5, 63, 64, 129, 256, 300, 1001})};
    Scenario s = random_scenario(type, shape);
    const Function function{random.pick({Algorithm::relu, Algorithm::abs, Algorithm::square})};
    const auto maybe = [&](BinaryOp op) {
      if (random.chance(0.3)) s.steps.push_back(random_operand_step(s, op, type, random));
    };
    if (random.chance(0.2)) {
      s.steps.push_back({Kind::backward, add_random(s, type, shape), function});
    } else {
      maybe(BinaryOp::mul);
      maybe(BinaryOp::add);
      s.steps.push_back(activation_step(function));
    }
    maybe(BinaryOp::add);
    if (random.chance(0.3)) s.destination = s.source;
    s.lay_out(random.pick({row_major, column_major, Layout{.offset = 1, .padding = 3}}));
    check(s, host_fast_targets());
  }
}

/// Forward and backward, to another tensor and in place.
void check_norms(Kind forward, DataType type, std::int64_t rows, std::int64_t width, const Layout& layout) {
  const Kind backward = forward == Kind::layernorm ? Kind::layernorm_backward : Kind::rmsnorm_backward;
  for (Scenario s :
       {norm_scenario(forward, type, rows, width), norm_backward_scenario(backward, type, rows, width)}) {
    s.lay_out(layout);
    check(s, host_fast_targets());
    s.destination = s.source;
    check(s, host_fast_targets());
  }
}

TEST_CASE("column-major norms are right however their rows and columns fall into panels") {
  for (const auto& [rows, width] :
       {std::pair{32, 300}, {33, 515}, {1025, 9}, {4099, 1}, {16385, 3}, {1100, 257}}) {
    check_norms(Kind::layernorm, f32, rows, width, column_major);
    check_norms(Kind::rmsnorm, f64, rows, width, column_major);
  }
}

TEST_CASE("long rows are right however little is left for their last tile") {
  for (const auto& [rows, width] : {std::pair{1, 16385}, {9, 20480 + 31}, {2, 20480 + 32}}) {
    check_norms(Kind::layernorm, f32, rows, width, row_major);
    check_norms(Kind::rmsnorm, f64, rows, width, row_major);
  }
}

TEST_CASE("column-major norms too large for the caches are right") {
  // The first is streamed, in lines of every alignment. The others pass through buffers, and end in a panel
  // of 3 rows.
  Scenario streamed = norm_scenario(Kind::layernorm, f64, 7001, 300);
  Scenario skip = norm_scenario(Kind::layernorm, f64, 2051, 300);
  skip.steps.insert(skip.steps.begin(), binary_step(BinaryOp::add, add_random(skip, f32, skip.shape())));
  for (Scenario s : {streamed, skip, norm_scenario(Kind::rmsnorm, bf16, 2051, 520),
                     norm_backward_scenario(Kind::layernorm_backward, f16, 2051, 520)}) {
    s.lay_out(column_major);
    check(s, host_fast_targets());
  }
}

TEST_CASE("rows near zero, far from it and too large to square may be neighbours") {
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    for (const std::int64_t width : {8, 40, 383, 384, 777, 5000}) {
      Scenario s = norm_scenario(kind, f32, 37, width);
      Values& values = s.arrays[s.source].values;
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        const double moved[] = {values[i], values[i] + 40000, values[i] * 1e30, values[i] + 0.8, 3};
        values[i] = static_cast<float>(moved[i / width % std::size(moved)]);
      }
      check(s, host_fast_targets());
      s.destination = s.source;
      check(s, host_fast_targets());
      s.lay_out(column_major);
      check(s, host_fast_targets());
    }
  }
}

TEST_CASE("the mean of a long f64 row is good to its last place") {
  constexpr double centre = 1000.1;
  constexpr std::int64_t width = 70000;
  Scenario s = norm_scenario(Kind::layernorm, f64, 1, width);
  Values& values = s.arrays[s.source].values;
  // The distances are multiples of the last place, so each pair's mean is exact.
  for (std::int64_t i = 0; i < width / 2; ++i) {
    const double distance = std::round(values[i] * 0x1p30) * 0x1p-30;
    values[i] = centre + distance;
    values[width - 1 - i] = centre - distance;
  }
  const Trial trial(s);
  for (const Target& target : host_fast_targets()) {
    CHECK(trial.values(checked_run(trial, target), s.steps[0].mean)[0] == centre);
  }
}

}  // namespace
}  // namespace epifuse::test
