// Defines `precompiled_warpgroups`. This folder is compiled for sm_90a, without Kokkos, a file for each type.
#pragma once

#include <epifuse/backends/hip/warpgroup/kernel.hpp>
#include <epifuse/ops/gpu/common_slots.hpp>
#include <epifuse/ops/gpu/warpgroup/kernels.hpp>

namespace epifuse::detail {

template <DataType Type>
const hip::WarpgroupKernels& precompiled_warpgroups() {
  using Stages = std::conditional_t<Type == DataType::s8, common::QuantizedLayer, common::FloatLayer<Type>>;
  static const hip::WarpgroupKernels kernels = hip::compile_warpgroups<Storage<Type>, Stages>();
  return kernels;
}

}  // namespace epifuse::detail
