// Random valid calls.
#pragma once

#include <cstdint>

#include "support/scenario.hpp"

namespace epifuse::test {

/// Any stages, on tensors of any type, rank and layout.
Scenario draw_any_scenario(std::uint64_t seed);

/// One of the chains that networks use most, and that GPU builds hold compiled kernels for, in one float
/// type.
Scenario draw_common_scenario(std::uint64_t seed);

/// A chain of either kind, whose source is a product.
Scenario draw_product_scenario(std::uint64_t seed);

}  // namespace epifuse::test
