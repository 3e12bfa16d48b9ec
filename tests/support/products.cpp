#include "support/products.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/formats.hpp"
#include "support/checks.hpp"

namespace epifuse::test {
namespace {

Id add_factor(Scenario& scenario, DataType type, const Shape& shape, std::int64_t terms, bool coarse) {
  Random random(scenario.arrays.size());
  if (!reference::is_integer(type))
    return scenario.add(type, shape, factor_values(random, shape.size(), terms, coarse));
  const double lowest = type == DataType::u8 ? 0 : -128;
  return scenario.add(type, shape, random.values(shape.size(), lowest - 0.5, lowest + 255.5));
}

}  // namespace

Values factor_values(Random& random, std::int64_t count, std::int64_t terms, bool coarse) {
  const double unit = std::ldexp(0.25, -std::ilogb(static_cast<double>(terms + 1)) / 2);
  Values values = random.values(count, -8, 8);
  for (double& value : values) value = (coarse ? std::trunc(value) : value) * unit;
  return values;
}

void set_factors(Scenario& scenario, DataType a_type, const Shape& a, DataType b_type, const Shape& b) {
  const std::int64_t k = a[a.rank - 1];
  scenario.source = add_factor(scenario, a_type, a, 0, k > 100);
  scenario.factor = add_factor(scenario, b_type, b, k, k > 100);
}

Scenario after_product(Scenario scenario, std::int64_t k) {
  const DataType type = scenario.arrays[scenario.source].type;
  Shape a = scenario.shape();
  const std::int64_t n = std::exchange(a[a.rank - 1], k);
  scenario.arrays[scenario.source] = {type, {0}, {}, {}};
  set_factors(scenario, type, a, type, {k, n});
  return scenario;
}

Scenario product_scenario(DataType a_type, const Shape& a, DataType b_type, const Shape& b) {
  Scenario s;
  set_factors(s, a_type, a, b_type, b);
  const DataType sums = reference::is_integer(a_type) ? DataType::s32
                        : a_type == DataType::f64     ? a_type
                                                      : DataType::f32;
  s.destination = s.add(sums, s.shape());
  return s;
}

Scenario product_scenario(DataType type, std::int64_t m, std::int64_t n, std::int64_t k) {
  return product_scenario(type, {m, k}, type, {k, n});
}

Scenario layer_scenario(DataType type, std::int64_t m, std::int64_t n, std::int64_t k) {
  Scenario s;
  set_factors(s, type, {m, k}, type, {k, n});
  s.steps = {{Kind::bias, add_random(s, type, {n})},
             activation_step({Algorithm::relu}),
             binary_step(BinaryOp::add, add_random(s, type, {m, n})),
             {.kind = Kind::layernorm, .gamma = add_random(s, type, {n}), .beta = add_random(s, type, {n})}};
  s.destination = s.add(type, {m, n});
  return s;
}

Scenario in_place_on_residual(Scenario scenario) {
  scenario.destination = std::ranges::find(scenario.steps, Kind::binary, &Step::kind)->tensor;
  return scenario;
}

}  // namespace epifuse::test
