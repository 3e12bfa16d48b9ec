#pragma once

#include <span>
#include <vector>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {

/// A chain's HIP kernels, and its Kokkos ones.
struct CompiledChain : hip::ChainKernels {
  std::vector<KokkosKernel<DefaultSpace>> kokkos;
};

// The common chains over tensors of one type, which the library holds ready. A call finds them by its steps,
// so they serve the named ops, run-time chains and erased Tensors alike.
template <DataType Type>
std::span<const CompiledChain> precompiled_activations();
template <DataType Type>
std::span<const CompiledChain> precompiled_norms();

}  // namespace epifuse::detail
