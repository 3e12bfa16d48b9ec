#pragma once

#include <epifuse/backends/hip/warpgroup/plan.hpp>

namespace epifuse::detail {

/// The warpgroup kernels that the library holds, if `hip::has_warpgroup_kernels`: for factors of a float type
/// with 16 bits or more, and of s8.
template <DataType Type>
const hip::WarpgroupKernels& precompiled_warpgroups();

}  // namespace epifuse::detail
