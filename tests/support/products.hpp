// Calls that start with a matrix product, on random data.
#pragma once

#include "support/random.hpp"
#include "support/scenario.hpp"

namespace epifuse::test {

/// Values of a float factor, small enough that a sum of `terms` of them is near 1. `coarse` ones have so few
/// bits that sums of their products are exact, which shows one wrong term among any number.
Values factor_values(Random& random, std::int64_t count, std::int64_t terms, bool coarse);

/// Makes the source a product of a and b. Integers cover their type's range; floats are coarse in long sums.
void set_factors(Scenario& scenario, DataType a_type, const Shape& a, DataType b_type, const Shape& b);

/// The same steps after a product of factors of the source's type, with `k` terms a sum.
Scenario after_product(Scenario scenario, std::int64_t k);

/// A product alone, stored in the type of its sums.
Scenario product_scenario(DataType a_type, const Shape& a, DataType b_type, const Shape& b);
Scenario product_scenario(DataType type, std::int64_t m, std::int64_t n, std::int64_t k);

/// A product, a bias, relu, a residual and a layernorm.
Scenario layer_scenario(DataType type, std::int64_t m, std::int64_t n, std::int64_t k);

/// The destination becomes the operand of the scenario's first binary step.
Scenario in_place_on_residual(Scenario scenario);

}  // namespace epifuse::test
