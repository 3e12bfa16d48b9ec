// The ways in which the HIP kernels can run a program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <epifuse/backends/hip/product/plan.hpp>

namespace epifuse::detail::hip {

/// One kernel at one block size.
struct Candidate {
  const Kernel* kernel;
  int threads;
  /// For a row kernel or a fused one.
  RowPlan plan;
  std::optional<FusedPlan> fused = {};

  const LayerProduct* product() const { return fused ? &fused->product : nullptr; }
  /// All other candidates give the same bits.
  bool is_tunable() const { return !fused || plan.any_block_size; }

  /// As "block128_pack8x2": the block's threads, a pack's elements and a thread's packs. Row kernels add
  /// "_short" if each pack is another row, and "_staged" if rows pass through shared memory. A fused kernel's
  /// name starts with "fused_".
  std::string name() const;
  void launch(const Launch& launch) const;
};

/// For a kernel whose tile fits; a fused one needs its `product`. It fails if there is no plan for the
/// program.
std::optional<Candidate> candidate_for(const Kernel& kernel, int threads, const Program& program,
                                       const Device& device, const LayerProduct* product);

/// The static rule. It fails if no kernel of the chain suits the program.
std::optional<Candidate> default_candidate(const ChainKernels& chain, const Program& program,
                                           const Device& device, const LayerProduct* product = nullptr);

/// `usual`, which the static rule chose, and then all the others.
std::vector<Candidate> all_candidates(const ChainKernels& chain, const Program& program, const Device& device,
                                      const Candidate& usual);

/// The candidate of that name, if it fits the program.
std::optional<Candidate> find_candidate(const ChainKernels& chain, const Program& program,
                                        const Device& device, const Candidate& usual, std::string_view name);

}  // namespace epifuse::detail::hip
