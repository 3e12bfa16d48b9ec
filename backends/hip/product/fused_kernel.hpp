// The kernel of a narrow layer: the product and all of its stages, with the sums never leaving the chip.
//
// The grid is as large as the device holds at once, and each block keeps b in shared memory if it fits. In a
// round a block multiplies some whole rows (block_product.hpp), and leaves the sums in shared memory. Its
// threads then take them up as a row kernel's would take a source, so they move the other operands in the
// same wide accesses, in any layout. Meanwhile the next round's rows of a and its operands are on their way.
#pragma once

#include <epifuse/backends/hip/product/block_product.hpp>
#include <epifuse/backends/hip/row_kernel.hpp>

namespace epifuse::detail::hip {

/// A row kernel's context, with the sums of the tile's packs.
template <class Sum, class Tile>
struct FusedContext : RowContext<Tile> {
  const Sum* results;
  int first;
  int step;

  EPIFUSE_DEVICE void take_product(int u, typename Tile::Real* values) const {
    const auto pack = *reinterpret_cast<const Neighbours<Sum, Tile::width>*>(
        results + (this->sites.active(u) ? first + u * step : 0));
    EPIFUSE_UNROLL
    for (int k = 0; k < Tile::width; ++k) values[k] = static_cast<typename Tile::Real>(pack.values[k]);
  }
};

template <class A, class B, class Chain, class Tile>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, 128)
    fused_kernel(EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
                 EPIFUSE_KERNEL_ARGUMENT FusedLayout layout,
                 EPIFUSE_KERNEL_ARGUMENT typename Chain::Functors functors) {
  using Sum = Accumulator<A, B>;
  using Index = typename Tile::Index;
  const int height = layout.block.a.rows;
  const int pitch = layout.results_pitch;
  auto* const results = reinterpret_cast<Sum*>(dynamic_shared_memory<unsigned char>() + layout.results_start);
  const auto product_of = [&](Index band) {
    const std::int64_t row = std::int64_t{band} * height;
    return BlockProduct<A, B>{
        layout.block, displaced(const_cast<char*>(layout.a), row * layout.block.a.row_stride),
        layout.b,     at_most(layout.m - row, height),
        layout.n,     layout.k};
  };
  const auto exists = [&](Index band) { return std::int64_t{band} * height < layout.m; };
  const auto keep = [&]<int N>(int row, int column, const Sum(&values)[N]) {
    Neighbours<Sum, N> run;
    EPIFUSE_UNROLL
    for (int i = 0; i < N; ++i) {
      run.values[i] = values[i];
      if constexpr (Tile::across) results[(column + i) * pitch + row] = values[i];
    }
    if constexpr (!Tile::across) *reinterpret_cast<Neighbours<Sum, N>*>(results + row * pitch + column) = run;
  };

  RowThread<Chain, Tile> thread(descriptor.lines, layout.rows, 0);
  product_of(blockIdx.x).start(0, 0, true);
  for (Index band = blockIdx.x; exists(band); band += gridDim.x) {
    product_of(band).finish(keep);
    __syncthreads();
    const Index next = band + gridDim.x;
    if (exists(next)) product_of(next).start(0, 0, !layout.block.resident);
    if (const Index later = band + layout.ahead * gridDim.x; layout.ahead != 0 && exists(later)) {
      const auto product = product_of(later);
      FactorCopy<sizeof(A)>(layout.block.a, product.a, product.rows, static_cast<int>(layout.k))
          .prefetch(layout.sector_bits);
    }
    EPIFUSE_ROLLED
    for (int first = 0; first < layout.strips; first += layout.rows.panels) {
      const int own = first + thread.panel;
      const auto sites = thread.sites_of(band * layout.strips + own, own < layout.strips);
      Chain::prefetch(descriptor, thread.sites_of(next * layout.strips + own, own < layout.strips));
      const Index first_row = band * height;
      const auto line = static_cast<int>(sites.line - (Tile::across ? 0 : first_row));
      const auto position = static_cast<int>(sites.pack * Tile::width - (Tile::across ? first_row : 0));
      FusedContext<Sum, Tile> context{thread.context(sites, 0), results, line * pitch + position,
                                      sites.line_step * pitch + sites.pack_step * Tile::width};
      Chain::template run<Tile>(unhoisted_argument(descriptor), functors, sites, context);
    }
  }
  thread.finish(blockIdx.x);
}

template <class A, class B, class Chain, class... Tiles>
std::vector<Kernel> fused_entries() {
  // Their shared memory is too large for overlapped launches, and they form no clusters.
  return {Kernel{reinterpret_cast<const void*>(&fused_kernel<A, B, Chain, Tiles>), Tiles::shape, false}...};
}

}  // namespace epifuse::detail::hip
