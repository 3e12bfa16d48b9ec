// The kernel of every pipeline with rows. A row is read once and held in registers.
//
// A panel of threads takes a strip: one row along the lines, or several packs of neighbouring rows across
// them. `group` threads, a tile each, share a row; across the lines `sides` such groups stand side by side,
// so that accesses stay contiguous. Panels that fit a wave share a block; a larger panel is a block. A longer
// row is cut into chunks, one a block, which form a cluster. If even that is too little, the kernel runs
// twice: to measure the chunks, and, once those are merged, to apply the result.
//
// With column sums the grid is only as large as the device holds at once. Blocks loop over strips, and each
// leaves one partial row.
#pragma once

#include <epifuse/backends/hip/row_context.hpp>

namespace epifuse::detail::hip {

/// Adds up the block's threads that hold the same column, and writes its partial rows.
template <class Tile>
EPIFUSE_DEVICE void write_partial_rows(const RowLayout& layout, const ColumnAccumulators<Tile>& accumulators,
                                       std::int64_t slot, int chunk, std::int64_t first_strip) {
  using Real = typename Tile::Real;
  constexpr int V = Tile::width;
  const int sides = 1 << layout.side_bits;
  const int span = layout.group * sides;
  const int panels = static_cast<int>(blockDim.x) / span;
  const int capacity = layout.group * ColumnAccumulators<Tile>::per_thread;
  const int first_lead = layout.peel.lead(first_strip, V);
  __syncthreads();
  for (int sum = 0; sum < layout.column_sums; ++sum) {
    Real* const partial =
        static_cast<Real*>(layout.partial_rows) + (slot * layout.column_sums + sum) * layout.columns;
    for (int place = static_cast<int>(threadIdx.x); place < capacity; place += static_cast<int>(blockDim.x)) {
      const std::int64_t column = std::int64_t{chunk} * capacity + place - first_lead;
      if (column < 0 || column >= layout.columns) continue;
      Real total = 0;
      for (int panel = 0; panel < panels; ++panel) {
        if constexpr (Tile::across) {
          const int first = panel * span + place / Tile::packs * sides;
          for (int side = 0; side < sides; ++side)
            total += accumulators.get(sum, place % Tile::packs, first + side);
        } else {
          // The plan sees to it that all the rows of a panel have the same lead.
          const int shifted = place - first_lead + layout.peel.lead(first_strip + panel, V);
          const int pack = shifted / V;
          total += accumulators.get(sum, pack / layout.group * V + shifted % V,
                                    panel * span + pack % layout.group);
        }
      }
      partial[column] = total;
    }
  }
}

/// A forward pass along packed lines needs few registers; holding the compiler to 64 doubles the waves in
/// flight.
template <class Chain, class Tile>
inline constexpr int least_blocks =
    Tile::packed && !Tile::across && !Chain::template may_hold<Op::standardize> ? 2 : 1;

template <class Chain, class Tile>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, (least_blocks<Chain, Tile>))
    row_kernel(EPIFUSE_KERNEL_ARGUMENT Descriptor<Chain::words> descriptor,
               EPIFUSE_KERNEL_ARGUMENT RowLayout layout,
               EPIFUSE_KERNEL_ARGUMENT typename Chain::Functors functors) {
  using Real = typename Tile::Real;
  using Index = typename Tile::Sites::Index;
  constexpr int V = Tile::width;
  constexpr int U = Tile::packs;
  constexpr bool sums_columns = Chain::template may_hold<Op::column_sum>;
  const Lines& lines = descriptor.lines;
  const std::uint32_t slot = layout.chunks.divide(static_cast<std::uint32_t>(blockIdx.x));
  const auto chunk = static_cast<int>(blockIdx.x - slot * static_cast<std::uint32_t>(layout.chunks.divisor));
  const auto panel = static_cast<int>(threadIdx.x >> layout.panel_bits);
  const auto in_panel = static_cast<int>(threadIdx.x & ((1U << layout.panel_bits) - 1));
  const int side = Tile::across ? in_panel & ((1 << layout.side_bits) - 1) : 0;
  const int member = Tile::across ? in_panel >> layout.side_bits : in_panel;
  const int panels = static_cast<int>((blockDim.x - 1) >> layout.panel_bits) + 1;

  Real* const shared = dynamic_shared_memory<Real>();
  const ColumnAccumulators<Tile> accumulators{
      reinterpret_cast<typename ColumnAccumulators<Tile>::Cell*>(shared + layout.exchange_size)};
  if constexpr (sums_columns) accumulators.clear(layout.column_sums);

  Mailbox mailbox(shared);
  if (layout.clustered) mailbox.open();
  const Index first_strip = static_cast<Index>(layout.first_strip) + Index{slot} * panels;
  const auto end_strip = static_cast<Index>(layout.end_strip);
  Index block_strip = first_strip;
  do {
    const Index strip = block_strip + panel;
    const bool inside = strip < end_strip;
    typename Tile::Sites sites;
    // The chunk's columns are [first, first + capacity), less what lies outside the row.
    const int capacity = layout.group * ColumnAccumulators<Tile>::per_thread;
    std::int64_t first = std::int64_t{chunk} * capacity;
    if constexpr (Tile::across) {
      // A thread takes consecutive columns, which share Philox calls.
      const Index band = layout.strips_per_line.divide(strip);
      const Index in_line = strip - band * static_cast<Index>(layout.strips_per_line.divisor);
      const auto depth = static_cast<Index>(lines.depth);
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) {
        const Index column = static_cast<Index>(first) + member * U + u;
        sites.place(u, band * depth + column, (in_line << layout.side_bits) + side, inside && column < depth,
                    0, lines);
      }
    } else {
      const int lead = Tile::packed ? 0 : layout.peel.lead(strip, V);
      first -= lead;
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) {
        sites.place(u, strip, (static_cast<Index>(chunk) * U + u) * layout.group + member, inside, lead,
                    lines);
      }
    }
    const std::int64_t last = first + capacity < layout.columns ? first + capacity : layout.columns;
    const auto chunk_columns = static_cast<int>(last - (first < 0 ? 0 : first));
    RowContext<Tile> context{layout, sites, shared, accumulators, mailbox,
                             strip,  chunk, side,   member,       chunk_columns < 0 ? 0 : chunk_columns};
    Chain::template run<Tile>(descriptor, functors, sites, context);
    block_strip += static_cast<Index>(layout.round);
  } while (sums_columns && block_strip < end_strip);

  if constexpr (sums_columns) {
    if (layout.column_sums > 0) write_partial_rows<Tile>(layout, accumulators, slot, chunk, first_strip);
  }
}

template <class Chain, class Tile>
Kernel row_entry() {
  return {reinterpret_cast<const void*>(&row_kernel<Chain, Tile>), Tile::shape};
}

}  // namespace epifuse::detail::hip
