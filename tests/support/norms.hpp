// The norm pipelines that several suites run, on random data of shape rows x width.
#pragma once

#include "support/scenario.hpp"

namespace epifuse::test {

/// A layernorm or an rmsnorm with its parameters, which saves its statistics.
Scenario norm_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width);

/// Bias, dropout with a mask, a residual and the stored sum, then the norm.
Scenario fused_norm_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width);

/// The backward pass of `kind`, with the gradients of its parameters.
Scenario norm_backward_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width);

}  // namespace epifuse::test
