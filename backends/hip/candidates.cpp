#include <epifuse/backends/hip/candidates.hpp>

#include <algorithm>

namespace epifuse::detail::hip {
namespace {

constexpr int block_sizes[] = {64, 128, 256, 512};
constexpr int usual_block = 128;

/// The size of the widest type that streams through memory.
int widest_stream(const Program& program) {
  int widest = 1;
  for (const Step& step : program.steps()) {
    if (moves_elements(step.code) && step.operand.is_whole(program.geometry))
      widest = std::max(widest, size_of(step.code.type));
  }
  return widest;
}

/// Calls visit(kernel, threads) for everything that may stand in for `usual`, itself included.
template <class Visit>
void for_each_alternative(const ChainKernels& chain, const Program& program, const Device& device,
                          const Candidate& usual, const Visit& visit) {
  const bool rows = program.geometry.orientation != Orientation::none;
  if (rows && !usual.fused && !usual.plan.any_block_size) return visit(*usual.kernel, usual.threads);
  for (const Kernel& kernel : chain.kernels) {
    // Another tile would sum a row in another order.
    if (rows ? &kernel != usual.kernel : !fits(program, chain.slots, kernel.tile, device.wave)) continue;
    for (const int threads : block_sizes) visit(kernel, threads);
  }
}

std::string configuration_name(const TileShape& tile, int threads, bool fused) {
  return (fused ? "fused_block" : "block") + std::to_string(threads) + "_pack" + std::to_string(tile.width) +
         "x" + std::to_string(tile.packs) +
         (tile.staged()                         ? "_staged"
          : tile.holding == Holding::row_a_pack ? "_short"
                                                : "");
}

}  // namespace

std::string Candidate::name() const { return configuration_name(kernel->tile, threads, fused.has_value()); }

void Candidate::launch(const Launch& launch) const {
  if (fused) {
    launch_fused(*kernel, *fused, plan, launch);
  } else if (kernel->tile.holding == Holding::no_rows) {
    launch_map(*kernel, threads, launch);
  } else {
    launch_rows(*kernel, plan, launch);
  }
}

std::optional<Candidate> candidate_for(const Kernel& kernel, int threads, const Program& program,
                                       const Device& device, const LayerProduct* product) {
  if (kernel.tile.holding == Holding::no_rows) return Candidate{&kernel, threads, {}};
  if (product != nullptr) {
    Candidate candidate{&kernel, threads, {}};
    candidate.fused = plan_fused(program, kernel, *product, threads, device, candidate.plan);
    return candidate.fused ? std::optional(candidate) : std::nullopt;
  }
  const auto plan = plan_rows(program, kernel, threads, device);
  if (!plan) return {};
  return Candidate{&kernel, plan->grid.threads, *plan};
}

std::optional<Candidate> default_candidate(const ChainKernels& chain, const Program& program,
                                           const Device& device, const LayerProduct* product) {
  const bool interpreted = chain.slots.empty();
  for (const Kernel& kernel : chain.kernels) {
    const TileShape& tile = kernel.tile;
    if (interpreted && tile.width * widest_stream(program) > 16) continue;
    if (!fits(program, chain.slots, tile, device.wave)) continue;
    const int threads =
        product != nullptr ? usual_fused_block(program, kernel, *product, device) : usual_block;
    if (auto candidate = candidate_for(kernel, threads, program, device, product)) return candidate;
  }
  return {};
}

std::vector<Candidate> all_candidates(const ChainKernels& chain, const Program& program, const Device& device,
                                      const Candidate& usual) {
  std::vector<Candidate> candidates{usual};
  for_each_alternative(chain, program, device, usual, [&](const Kernel& kernel, int threads) {
    if (&kernel == usual.kernel && threads == usual.threads) return;
    if (const auto candidate = candidate_for(kernel, threads, program, device, usual.product()))
      candidates.push_back(*candidate);
  });
  return candidates;
}

std::optional<Candidate> find_candidate(const ChainKernels& chain, const Program& program,
                                        const Device& device, const Candidate& usual, std::string_view name) {
  if (name == usual.name()) return usual;
  std::optional<Candidate> found;
  for_each_alternative(chain, program, device, usual, [&](const Kernel& kernel, int threads) {
    if (!found && name == configuration_name(kernel.tile, threads, usual.fused.has_value()))
      found = candidate_for(kernel, threads, program, device, usual.product());
  });
  return found;
}

}  // namespace epifuse::detail::hip
