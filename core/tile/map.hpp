// The work item of every element-wise kernel.
//
// Neighbouring items take neighbouring packs, so that each access of a wave is contiguous. When the program
// is transposed, an item instead stacks its packs on consecutive lines, where they share Philox calls and the
// cache lines of transposed operands.
#pragma once

#include <epifuse/core/tile/operations.hpp>

namespace epifuse::detail {

struct MapLayout {
  enum class Order : std::uint8_t {
    by_line,  // packs are counted line by line
    flat,     // the destination is dense, and packs run on over the ends of lines
    stacked,  // items form patches of 2^width_bits packs by 2^height_bits stacks
  };

  /// Items that interleave their packs: a multiple of every wave's width.
  static constexpr int weave = 64;

  std::int64_t items;
  /// Packs a line, elements a line, or patches a line, by the order.
  Divider per_line;
  Peel peel;
  Order order;
  std::uint8_t width_bits;
  std::uint8_t height_bits;

  static MapLayout of(const Program& program, const TileShape& tile);
};

template <class Tile>
EPIFUSE_FUNCTION typename Tile::Sites map_sites(const MapLayout& layout, const Lines& lines,
                                                typename Tile::Sites::Index item) {
  using Index = typename Tile::Sites::Index;
  constexpr int V = Tile::width;
  constexpr int U = Tile::packs;
  const auto per_line = static_cast<Index>(layout.per_line.divisor);
  typename Tile::Sites sites;
  const auto place = [&](int u, Index line, Index pack) {
    sites.place(u, line, pack, line < static_cast<Index>(lines.outer), layout.peel.lead(line, V), lines);
  };
  if (U == 4 && layout.order == MapLayout::Order::stacked) {
    const Index patch = item >> (layout.width_bits + layout.height_bits);
    const Index band = layout.per_line.divide(patch);
    const Index pack =
        (patch - band * per_line) << layout.width_bits | (item & ((1U << layout.width_bits) - 1));
    const Index stack =
        band << layout.height_bits | (item >> layout.width_bits & ((1U << layout.height_bits) - 1));
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) place(u, stack * U + u, pack);
    return sites;
  }
  const Index lane = item & (MapLayout::weave - 1);
  EPIFUSE_UNROLL
  for (int u = 0; u < U; ++u) {
    const Index pack = (item - lane) * U + lane + u * MapLayout::weave;
    if constexpr (!Tile::packed) {
      if (layout.order == MapLayout::Order::flat) {
        sites.place_flat(u, pack, layout.peel.first, layout.per_line, lines);
        continue;
      }
    }
    const Index line = layout.per_line.divide(pack);
    place(u, line, pack - line * per_line);
  }
  return sites;
}

template <class Chain, class Tile>
EPIFUSE_FUNCTION void run_map_item(const Descriptor<Chain::words>& descriptor, const MapLayout& layout,
                                   const typename Chain::Functors& functors,
                                   typename Tile::Sites::Index item) {
  const auto sites = map_sites<Tile>(layout, descriptor.lines, item);
  NoRows context;
  Chain::template run<Tile>(descriptor, functors, sites, context);
}

}  // namespace epifuse::detail
