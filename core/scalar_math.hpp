// The formulas over float and double, for the host and the GPUs.
#pragma once

#include <math.h>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/config.hpp>

namespace epifuse::detail::scalar {
#include <epifuse/core/formulas/all.inl>
}  // namespace epifuse::detail::scalar
