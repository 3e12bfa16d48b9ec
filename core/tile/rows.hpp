// How rows are cut into tiles, for the HIP and the Kokkos kernel alike.
//
// A unit is the rows that one tile reaches: a row or a stack of short rows along the lines, a pack of rows
// across them. Its tiles cover the columns. Across the lines a tile takes consecutive columns, which share
// Philox calls.
#pragma once

#include <epifuse/core/tile/sites.hpp>
#include <epifuse/core/tile/stacking.hpp>

namespace epifuse::detail {

/// The columns of a tile's packs: `count` of them, `step` apart.
struct TileColumns {
  std::int64_t first;
  int step;
  int count;
};

struct RowTiling {
  /// Of a row's packs, of the short rows, or of the columns, by the tile's Holding.
  Stacking stacks;
  /// The packs of a line, and across the lines the units that it is padded to.
  std::int64_t packs;
  Divider units_per_line;
  std::int64_t units;
  /// Tiles a unit.
  std::int64_t tiles;
  std::int64_t columns;
  /// 1 / columns, in both precisions.
  double weight;
  float short_weight;

  /// At most `lanes` neighbouring tiles interleave. Across the lines, `sides` units go together.
  static RowTiling of(const Program& program, const TileShape& tile, int lanes, int sides = 1);

  /// A unit or a tile past the end has no packs.
  template <class Tile>
  EPIFUSE_FUNCTION typename Tile::Places sites(const Lines& lines, typename Tile::Index unit,
                                               typename Tile::Index tile) const {
    using Index = typename Tile::Index;
    const auto depth = static_cast<Index>(lines.depth);
    const Stack<Index> stack = stacks.at(Tile::holding == Holding::row_a_pack ? unit : tile);
    const int count = unit < static_cast<Index>(units) ? stack.count : 0;
    if constexpr (Tile::holding == Holding::one_row) {
      return {unit * depth + stack.run, stack.first, count, 0, stacks.pitch()};
    } else if constexpr (Tile::holding == Holding::row_a_pack) {
      return {stacks.start(stack), tile, tile < static_cast<Index>(packs) ? count : 0, stacks.pitch(), 0};
    } else {
      const Index band = units_per_line.divide(unit);
      const Index pack = unit - band * static_cast<Index>(units_per_line.divisor);
      return {band * depth + stacks.start(stack), pack, pack < static_cast<Index>(packs) ? count : 0, 1, 0};
    }
  }

  template <class Tile>
  EPIFUSE_FUNCTION TileColumns columns_of(typename Tile::Index tile) const {
    if constexpr (Tile::holding == Holding::row_a_pack) {
      return {std::int64_t{tile} * Tile::width, 0, tile < packs ? 1 : 0};
    } else {
      const auto stack = stacks.at(tile);
      constexpr int width = Tile::across ? 1 : Tile::width;
      return {std::int64_t{stacks.start(stack)} * width, stacks.pitch() * width, stack.count};
    }
  }

  template <class Real>
  EPIFUSE_FUNCTION Real weight_as() const {
    if constexpr (sizeof(Real) == 4) {
      return short_weight;
    } else {
      return weight;
    }
  }
};

}  // namespace epifuse::detail
