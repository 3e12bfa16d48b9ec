#pragma once

#include <epifuse/ops/pipeline.hpp>

#include "case.hpp"

namespace epifuse::bench {

/// The operation's stages over these tensors.
Chain make_chain(const Operation& operation, const Buffers& buffers);

}  // namespace epifuse::bench
