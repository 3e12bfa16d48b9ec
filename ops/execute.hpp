// The door into the compiled library.
#pragma once

#include <epifuse/core/call.hpp>
#include <epifuse/ops/options.hpp>

namespace epifuse::detail {

struct CompiledChain;

/// Kernels compiled in the user's file for one chain, and the functors that they take.
struct Specialization {
  const CompiledChain* chain = nullptr;
  const void* functors = nullptr;
  /// If the source is a product: the kernels that multiply too. `chain` then reads its accumulators.
  const CompiledChain* fused = nullptr;
};

/// Checks the call, then runs it on `space`; or, given a `route`, only says how it would run. Instantiated
/// for Kokkos' default execution space, its default host one, and Serial.
template <class Space>
void execute(const Space& space, const Call& call, const Options& options,
             const Specialization& specialization = {}, Route* route = nullptr);

}  // namespace epifuse::detail
