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

/// A chain after a product: the kernels that multiply too, and those that read the sums from a buffer, for
/// calls with rows and without.
struct ProductChains {
  CompiledChain fused;
  CompiledChain rows;
  CompiledChain map;
};

// The common chains over tensors of one type, which the library holds ready. A call finds them by its steps,
// so they serve the named ops, run-time chains and erased Tensors alike.
template <DataType Type>
std::span<const CompiledChain> precompiled_activations();
template <DataType Type>
std::span<const CompiledChain> precompiled_norms();
template <DataType Type>
const ProductChains& precompiled_products();
/// For sources of several types.
std::span<const CompiledChain> precompiled_quantizations();
/// The fused kernels for s8 factors.
const CompiledChain& precompiled_quantized_layer();

/// Calls visit<Type>() if the library holds chains for that type.
template <class Visit>
void visit_precompiled_type(DataType type, const Visit& visit) {
  if (type == DataType::f16) visit.template operator()<DataType::f16>();
  if (type == DataType::bf16) visit.template operator()<DataType::bf16>();
  if (type == DataType::f32) visit.template operator()<DataType::f32>();
  if (type == DataType::f64) visit.template operator()<DataType::f64>();
}

}  // namespace epifuse::detail
