// The element-wise kernel: a thread takes one tile (core/tile/map.hpp). It is a family over the pack's width,
// fixed at compile time, and the block's size, chosen at launch.
#pragma once

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/backends/hip/wave_context.hpp>
#include <epifuse/core/tile/map.hpp>

namespace epifuse::detail::hip {

/// The fewest that avoid spills: more waves are then in flight.
template <class Chain, class Tile>
inline constexpr int map_registers = Chain::interpreted ? (sizeof(typename Tile::Real) == 8 ? 128
                                                           : Tile::size > 16                ? 96
                                                                                            : 80)
                                     : Tile::packs > 16 || Chain::holds_every_formula ||
                                             (Tile::size > 16 && Chain::template may_hold<Op::dropout>)
                                         ? 80
                                         : 64;

template <class Chain, class Tile>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, (map_registers<Chain, Tile>))
    map_kernel(EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
               EPIFUSE_KERNEL_ARGUMENT MapLayout layout,
               EPIFUSE_KERNEL_ARGUMENT typename Chain::Functors functors, std::int64_t first_item) {
  using Index = typename Tile::Index;
  // Items past the end have no packs. A program in packs always fits one launch.
  const Index item =
      blockIdx.x * blockDim.x + threadIdx.x + (Tile::width > 1 ? 0 : static_cast<Index>(first_item));
  let_successor_start();
  const auto sites = layout.sites<Tile>(item);
  if constexpr (Tile::width > 1) {
    const auto ahead = static_cast<Index>(layout.ahead);
    if (item < ahead) Chain::prefetch(descriptor, sites);
    // The interpreter loads one operand at a time, and has few waves to hide that.
    if constexpr (Chain::interpreted) Chain::prefetch(descriptor, layout.sites<Tile>(item + ahead));
  }
  await_predecessor();
  WaveContext context{{}, wave_size()};
  Chain::template run<Tile>(descriptor, functors, sites, context);
}

template <class Chain, class Tile>
Kernel map_entry() {
  return {reinterpret_cast<const void*>(&map_kernel<Chain, Tile>), Tile::shape, compiled_for_hopper};
}

}  // namespace epifuse::detail::hip
