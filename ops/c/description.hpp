// From the C API's plain values to the library's.
#pragma once

#include <span>

#include <epifuse/ops/epifuse.h>
#include <epifuse/core/call.hpp>

namespace epifuse::detail::c {

/// Each throws an Error that names `argument` if the value is not one of its kind.
Memory to_memory(int memory, const char* argument);
Shape to_shape(const std::int64_t* values, int rank, const char* argument);
Tensor to_tensor(const epifuse_tensor& tensor, const char* argument);

/// Fills `call`, which then points into `pipeline`.
void describe(std::span<const epifuse_stage> pipeline, const epifuse_tensor& destination, Call& call);

}  // namespace epifuse::detail::c
