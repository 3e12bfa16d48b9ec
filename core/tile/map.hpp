// The work item of every element-wise kernel.
//
// Neighbouring items take neighbouring packs, so that each access of a wave is contiguous. Where there are
// enough lines an item stacks its packs over them, and reads a per-column operand once. When the program is
// transposed those lines are consecutive, and share Philox calls and the cache lines of transposed operands.
#pragma once

#include <epifuse/core/tile/operations.hpp>
#include <epifuse/core/tile/stacking.hpp>

namespace epifuse::detail {

struct MapLayout {
  /// Items that interleave their packs on a GPU: a multiple of every wave's width.
  static constexpr int weave = 64;

  std::int64_t items;
  /// Of the lines if `over_lines`, and else of each line's packs.
  Stacking stacks;
  Divider packs;
  bool over_lines;
  /// The distance, in items, at which a HIP kernel prefetches.
  std::int64_t ahead;

  /// `lanes` items run side by side: `weave`, or 1 on a CPU.
  static MapLayout of(const Program& program, const TileShape& tile, int lanes);

  template <class Tile>
  EPIFUSE_FUNCTION typename Tile::Sites sites(typename Tile::Index item) const {
    using Index = typename Tile::Index;
    const Index number = over_lines ? packs.divide(item) : item;
    const Stack<Index> stack = stacks.at(number);
    if (!over_lines) return {stack.run, stack.first, stack.count, 0, stacks.pitch()};
    return {stacks.start(stack), item - number * static_cast<Index>(packs.divisor), stack.count,
            stacks.pitch(), 0};
  }
};

}  // namespace epifuse::detail
