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

TEST_CASE("rows near zero, far from it and too large to square may be neighbours") {
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    for (const std::int64_t width : {8, 40, 383, 384, 777, 5000}) {
      Scenario s = norm_scenario(kind, f32, 19, width);
      Values& values = s.arrays[s.source].values;
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        const double moved[] = {values[i], values[i] + 40000, values[i] * 1e30, values[i] + 0.8, 3};
        values[i] = static_cast<float>(moved[i / width % std::size(moved)]);
      }
      check(s, host_fast_targets());
      s.destination = s.source;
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
