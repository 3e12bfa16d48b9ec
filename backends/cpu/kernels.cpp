// Compiles the kernels for each instruction set, and finds those that the processor has.
#include <epifuse/backends/cpu/targets.hpp>

// What all targets share comes first, so that none of it is compiled with one target's flags.
#include <algorithm>
#include <cstring>
#include <limits>

#include <epifuse/backends/cpu/backend.hpp>
#include <epifuse/backends/cpu/kernels.hpp>
#include <epifuse/core/dropout.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <epifuse/backends/cpu/activations-inl.hpp>
#include <epifuse/backends/cpu/arithmetic-inl.hpp>
#include <epifuse/backends/cpu/gradients-inl.hpp>
#include <epifuse/backends/cpu/moves-inl.hpp>
#include <epifuse/backends/cpu/norms-inl.hpp>
#include <epifuse/backends/cpu/philox-inl.hpp>
#include <epifuse/backends/cpu/products-inl.hpp>
#include <epifuse/backends/cpu/reductions-inl.hpp>

namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

static_assert(loops::lanes<float> <= max_lanes);

template <class Real>
constexpr Kernels<Real> table = {
    .lanes = loops::lanes<Real>,
    .tile_lines = tile_lines,
    .strip = tile_vectors * loops::lanes<Real>,
    .combine = loops::combine_blocks,
    .multiply_add = loops::multiply_add_blocks,
    .add_scaled = loops::add_scaled,
    .select = loops::select_blocks,
    .apply_mask = loops::apply_mask,
    .normalize = loops::normalize,
    .project = loops::project,
    .run_elements = run_elements,
    .forward_rows = loops::forward_rows,
    .backward_rows = loops::backward_rows,
    .average_gradients = loops::average_gradients,
    .project_gradients = loops::project_gradients,
    .measure = loops::measure,
    .sum = loops::sum_blocks,
    .largest = loops::largest,
    .accumulate = loops::accumulate,
    .multiply = multiply_block,
    .pair_terms = pairing<Real>,
    .widen = loops::widen_lines,
    .narrow = loops::narrow_lines,
    .transpose = loops::transpose,
    .expand = loops::expand,
    .stream = loops::stream,
    .fence = loops::fence,
    .draw = loops::draw_flags,
};

const KernelSet* kernel_set() {
#if EPIFUSE_16_BIT_TARGET
  static constexpr KernelSet set = {table<float>, table<double>, run_elements, run_elements};
#else
  static constexpr KernelSet set = {table<float>, table<double>, nullptr, nullptr};
#endif
  return &set;
}

}  // namespace
}  // namespace epifuse::detail::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace epifuse::detail::cpu {
namespace {

HWY_EXPORT(kernel_set);

struct Targets {
  static constexpr int capacity = 8;
  const char* names[capacity] = {};
  const KernelSet* sets[capacity] = {};
  std::size_t count = 0;

  HWY_NOINLINE Targets() {
    // Better targets have lower bits.
    for (std::int64_t rest = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; rest != 0;
         rest &= rest - 1) {
      const std::int64_t target = rest & -rest;
      // Highway's own choice is shared with the application, so a private one finds the table's entry.
      hwy::ChosenTarget chosen;
      chosen.Update(target);
      const bool alone = std::size(HWY_DISPATCH_TABLE(kernel_set)) == 1;
      names[count] = hwy::TargetName(target);
      sets[count++] = HWY_DISPATCH_TABLE(kernel_set)[alone ? 0 : chosen.GetIndex()]();
    }
  }
};

const Targets& targets() {
  static const Targets found;
  return found;
}

}  // namespace

std::span<const char* const> instruction_sets() { return {targets().names, targets().count}; }

const KernelSet& kernels_for(int instruction_set) { return *targets().sets[instruction_set]; }

}  // namespace epifuse::detail::cpu
#endif
