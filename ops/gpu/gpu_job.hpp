// What the choice of path on a GPU needs for any call.
#pragma once

#include <epifuse/backends/hip/candidates.hpp>
#include <epifuse/ops/dispatch.hpp>
#include <epifuse/ops/gpu/kernel_table.hpp>

namespace epifuse::detail {

class GpuJob {
 public:
  /// Throws if the call has a functor for which no kernel was compiled.
  GpuJob(const DefaultSpace& space, const Job& job);

 protected:
  /// The caller's workspace, or else the kept one.
  void* workspace(std::size_t bytes);

  std::vector<std::string> candidate_names(const CompiledChain& chain, const hip::Candidate& usual) const;

  /// Runs, or explains, the candidate that the options or the tuner choose; by default `usual`.
  void run_hip(const CompiledChain& chain, const hip::Candidate& usual, const char* reason);

  const DefaultSpace& space_;
  const Job& job_;
  const Program& program_;
  const Options& options_;
  const hip::Device& device_;
  /// Null if the call has no functor. With one, only the call's own kernels can run it.
  const void* functors_ = nullptr;

 private:
  std::optional<hip::Candidate> settled_candidate(const CompiledChain& chain,
                                                  const hip::Candidate& usual) const;

  Workspace kept_;
};

/// For a call whose source is a product.
void multiply_on_gpu(const DefaultSpace& space, const Job& job);

}  // namespace epifuse::detail
