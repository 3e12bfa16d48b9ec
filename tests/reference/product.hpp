// A matrix product by Eigen in f64, with a bound on how far a sum in the accumulators' type may be from it.
#pragma once

#include <vector>

#include "reference/bounded.hpp"
#include "support/scenario.hpp"

namespace epifuse::reference {

/// The scenario's source times its factor, in row-major order, as the `pipeline` receives it.
std::vector<Bounded> multiply(const test::Scenario& scenario, bool tf32, const Arithmetic& pipeline);

}  // namespace epifuse::reference
