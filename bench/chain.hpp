#pragma once

#include <epifuse/ops/pipeline.hpp>

#include "case.hpp"

namespace epifuse::bench {

/// The operation as a run-time pipeline over these tensors.
Pipeline<Tensor, Chain> make_pipeline(const Operation& operation, const Buffers& buffers);

}  // namespace epifuse::bench
