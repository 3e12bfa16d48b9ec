// The element-wise kernel: a thread takes one tile (core/tile/map.hpp). It is a family over the pack's width,
// fixed at compile time, and the block's size, chosen at launch.
#pragma once

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/core/tile/map.hpp>

namespace epifuse::detail::hip {

template <class Chain, class Tile>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, Tile::packed && sizeof(typename Tile::Real) == 4 ? 2 : 1)
    map_kernel(EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
               EPIFUSE_KERNEL_ARGUMENT MapLayout layout,
               EPIFUSE_KERNEL_ARGUMENT typename Chain::Functors functors, std::int64_t first_item) {
  using Index = typename Tile::Sites::Index;
  // Items past the end have no active pack. A packed program always fits one launch.
  const Index item =
      blockIdx.x * blockDim.x + threadIdx.x + (Tile::packed ? 0 : static_cast<Index>(first_item));
  run_map_item<Chain, Tile>(descriptor, layout, functors, item);
}

template <class Chain, class Tile>
Kernel map_entry() {
  return {reinterpret_cast<const void*>(&map_kernel<Chain, Tile>), Tile::shape};
}

}  // namespace epifuse::detail::hip
