// The kernel of every pipeline with rows. A row is read once and held in registers.
//
// A panel of threads takes a strip: one unit (core/tile/rows.hpp) along the lines, or `sides` of them across
// the lines, so that accesses stay contiguous. `group` threads, a tile each, share a unit. Panels that fit a
// wave share a block; a larger panel is a block. A longer row is cut into chunks, one a block, which form a
// cluster. If even that is too little, the kernel runs twice: to measure the chunks, and, once those are
// merged, to apply the result.
//
// A panel loads nothing while it reduces and stores, so along the lines it first prefetches a later strip
// into the L2 cache.
//
// With column sums the grid is only as large as the device holds at once. Blocks loop over strips, and each
// leaves one partial row.
#pragma once

#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/backends/hip/row_context.hpp>
#include <epifuse/backends/hip/staging.hpp>

namespace epifuse::detail::hip {

/// The fewest that avoid spills: more waves are then in flight.
template <class Chain, class Tile>
inline constexpr int row_registers =
    Chain::template may_hold<Op::standardize> || Chain::template may_hold<Op::column_sum> ? 128
    : Chain::holds_every_formula                                                          ? 96
    : Chain::template may_hold<Op::dropout> ? (Tile::width > 1 ? 80 : 96)
                                            : 64;

/// One thread's part in the strips that its block runs.
template <class Chain, class Tile>
struct RowThread {
  using Real = typename Tile::Real;
  using Index = typename Tile::Index;
  static constexpr bool sums_columns = Chain::template may_hold<Op::column_sum>;

  const Lines& lines;
  const RowLayout& layout;
  int chunk;
  int panel = static_cast<int>(threadIdx.x >> layout.panel_bits);
  int in_panel = static_cast<int>(threadIdx.x & ((1U << layout.panel_bits) - 1));
  int side_bits = Tile::across ? layout.side_bits : 0;
  int side = in_panel & ((1 << side_bits) - 1);
  int member = in_panel >> side_bits;
  Real* shared = dynamic_shared_memory<Real>();
  ColumnAccumulators<Tile> accumulators{
      reinterpret_cast<typename ColumnAccumulators<Tile>::Cell*>(shared + layout.exchange_size)};
  Mailbox mailbox{shared};

  EPIFUSE_DEVICE RowThread(const Lines& of, const RowLayout& row_layout, int own_chunk)
      : lines(of), layout(row_layout), chunk(own_chunk) {
    if constexpr (sums_columns) accumulators.clear(layout.column_sums);
  }

  /// A strip that is not `wanted` has no packs.
  EPIFUSE_DEVICE typename Tile::Sites sites_of(Index strip, bool wanted = true) const {
    auto sites = layout.tiling.template sites<Tile>(
        lines, (strip << side_bits) + side, static_cast<Index>(chunk) * layout.group + unhoisted(member));
    if (!wanted) sites.count = 0;
    if constexpr (Tile::shape.staging != Staging::none) {
      unsigned char* const buffer = dynamic_shared_memory<unsigned char>() + layout.staging_start +
                                    threadIdx.x / wave_size() * layout.staging_bytes;
      return {sites, lines, layout.tiling.stacks.pitch_bits, buffer};
    } else {
      return sites;
    }
  }

  EPIFUSE_DEVICE RowContext<Tile> context(const typename Tile::Sites& sites, Index strip) {
    return {{{}, layout.tiling.stacks.pitch()},
            layout,
            sites,
            shared,
            accumulators,
            mailbox,
            strip,
            chunk,
            unhoisted(side),
            unhoisted(member)};
  }

  /// Leaves the block's column sums in partial row `slot`.
  EPIFUSE_DEVICE void finish([[maybe_unused]] std::uint32_t slot) const {
    if constexpr (sums_columns) {
      if (layout.column_sums > 0) accumulators.write_partial_rows(layout, slot, chunk);
    }
  }
};

template <class Chain, class Tile>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, (row_registers<Chain, Tile>))
    row_kernel(EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
               EPIFUSE_KERNEL_ARGUMENT RowLayout layout,
               EPIFUSE_KERNEL_ARGUMENT typename Chain::Functors functors) {
  using Index = typename Tile::Index;
  if (layout.overlaps) let_successor_start();
  // The second read of long rows goes backwards, and so starts with what the first left in the cache.
  const std::uint32_t block = layout.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const std::uint32_t slot = layout.chunks.divide(block);
  const auto chunk = static_cast<int>(block - slot * static_cast<std::uint32_t>(layout.chunks.divisor));
  RowThread<Chain, Tile> thread(descriptor.lines, layout, chunk);
  if (Tile::holding != Holding::row_a_pack && layout.clustered) thread.mailbox.open(threadIdx.x == 0);
  Index block_strip = static_cast<Index>(layout.first_strip) + Index{slot} * layout.panels;
  do {
    const Index strip = block_strip + thread.panel;
    const auto sites = thread.sites_of(strip);
    // Across the lines, prefetching costs as many instructions as it saves in waiting.
    constexpr bool prefetches = !Tile::across;
    if (prefetches && block_strip < static_cast<Index>(layout.early)) Chain::prefetch(descriptor, sites);
    await_predecessor();
    if (prefetches && layout.ahead != 0) Chain::prefetch(descriptor, thread.sites_of(strip + layout.ahead));
    RowContext<Tile> context = thread.context(sites, strip);
    Chain::template run<Tile>(thread.sums_columns ? unhoisted_argument(descriptor) : descriptor, functors,
                              sites, context);
    block_strip += static_cast<Index>(layout.round);
  } while (thread.sums_columns && block_strip < static_cast<Index>(layout.end_strip));
  thread.finish(slot);
}

template <class Chain, class Tile>
Kernel row_entry() {
  return {reinterpret_cast<const void*>(&row_kernel<Chain, Tile>), Tile::shape, compiled_for_hopper};
}

}  // namespace epifuse::detail::hip
