// The host side of core/tile: how a program's elements are dealt to tiles.
#include <algorithm>
#include <bit>

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/core/tile/map.hpp>
#include <epifuse/core/tile/rows.hpp>

namespace epifuse::detail {

namespace {

/// Lines of this many packs need no pitch to keep accesses aligned.
constexpr std::int64_t long_line = 4096;

/// Whether the tile's steps in the operand, in bytes, are what 32 unsigned bits hold.
bool has_short_steps(const Step& step, const Geometry& geometry, const TileShape& tile) {
  const std::int64_t limit = (std::int64_t{1} << 32) / size_of(step.code.type);
  const bool pitched = (tile.holding == Holding::no_rows || tile.holding == Holding::row_a_pack) &&
                       geometry.inner / tile.width < long_line;
  const auto is_within = [](std::int64_t stride, std::int64_t most) { return stride >= 0 && stride < most; };
  return is_within(step.operand.inner_stride, limit / tile.width / MapLayout::weave) &&
         is_within(step.operand.outer_stride, pitched ? limit / MapLayout::weave : limit);
}

bool moves_in_packs(const Step& step, const Geometry& geometry, int width) {
  const Operand& operand = step.operand;
  if (operand.inner_stride != 1) return operand.inner_stride == 0;
  const int size = size_of(step.code.type);
  auto bits = reinterpret_cast<std::uintptr_t>(operand.data);
  for (int axis = 0; axis < geometry.outer_rank; ++axis)
    bits |= static_cast<std::uintptr_t>(operand.outer_strides[axis] * size);
  return bits % pack_alignment(size * width) == 0;
}

bool draws_fit(const Step& step, const Geometry& geometry, const TileShape& tile) {
  if (tile.draws == Draws::anywhere) return true;
  const Operand& indices = step.operand;
  if (static_cast<DropoutVariant>(step.mode) != DropoutVariant::offset64 || indices.nested ||
      indices.first_index % 4 != 0)
    return false;
  if (tile.draws == Draws::in_packs) return indices.inner_stride == 1 && indices.outer_stride % 4 == 0;
  // The tiles must stack consecutive lines, from a multiple of four.
  const bool stacks = tile.holding == Holding::no_rows ? geometry.transposed && geometry.outer >= 4
                                                       : geometry.depth == geometry.outer;
  return stacks && indices.outer_stride == 1 && indices.inner_stride % 4 == 0;
}

bool takes_operand(const Step& step, const Geometry& geometry, const TileShape& tile) {
  if (!has_operand(step.code)) return true;
  if (step.code.op == Op::column_sum) return !step.operand.nested || tile.draws != Draws::across_packs;
  if (step.operand.nested && !tile.nests) return false;
  if (step.code.input == Input::product) return true;
  if (step.code.op == Op::dropout) return draws_fit(step, geometry, tile);
  if (tile.staging == Staging::long_rows && moves_elements(step.code) && step.operand.inner_stride != 1)
    return false;
  return has_short_steps(step, geometry, tile) &&
         (tile.staged() || !moves_elements(step.code) || moves_in_packs(step, geometry, tile.width));
}

std::uint64_t at_least_one(std::int64_t count) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1));
}

}  // namespace

bool fits(const Program& program, std::span<const Slot> slots, const TileShape& tile, int wave) {
  const Geometry& geometry = program.geometry;
  if (tile.orientation() != geometry.orientation) return false;
  if (tile.holding == Holding::row_a_pack && geometry.depth > 1) return false;
  if (tile.width == 1 && !tile.staged()) return true;
  // Leaves room below 2^31 for the items and packs that round a launch up.
  constexpr std::int64_t most_packs = std::int64_t{1} << 30;
  if (tile.width > 1 && (geometry.inner % tile.width != 0 || geometry.size() / tile.width > most_packs))
    return false;
  if (std::max(geometry.inner / tile.width, geometry.outer) > most_packs) return false;
  // Whether packs fit depends on alignment, and the order of a row's sums on the packs.
  if (tile.width > 1 && program.reproducible && tile.holding != Holding::no_rows) return false;
  const bool lines_share_waves = tile.staged() && geometry.inner <= wave / 2 * tile.packs;
  if (lines_share_waves && (geometry.depth > 1 || tile.staging == Staging::long_rows)) return false;
  bool contiguous = true;
  match(program, slots, [&](const Slot& slot, const Step* step) {
    if (step == nullptr || !(slot.streamed || stores_elements(slot.code.op))) return;
    const Operand& operand = step->operand;
    const bool dense = geometry.outer == 1 || (!operand.nested && operand.outer_stride == geometry.inner);
    if (operand.inner_stride != 1 || (lines_share_waves && !dense)) contiguous = false;
  });
  return contiguous && std::ranges::all_of(program.steps(), [&](const Step& step) {
           return takes_operand(step, geometry, tile);
         });
}

Stacking Stacking::of(std::int64_t length, std::int64_t runs, int height, int pitch) {
  return {length, runs, Divider::by(divide_up(length, std::int64_t{pitch} * height) * pitch),
          std::countr_zero(static_cast<unsigned>(pitch)), height};
}

Stacking Stacking::even(std::int64_t length, std::int64_t runs, int height, int least, int most) {
  const auto pitch = static_cast<int>(
      std::clamp<std::uint64_t>(std::bit_ceil(at_least_one(divide_up(length, height))), least, most));
  const std::int64_t bands = divide_up(length, std::int64_t{pitch} * height);
  return of(length, runs, static_cast<int>(divide_up(length, pitch * bands)), pitch);
}

Stacking Stacking::of_lines(const Program& program, std::int64_t lines, int height, int most) {
  const auto nested = [](const Step& step) { return has_operand(step.code) && step.operand.nested; };
  const std::int64_t length = std::ranges::any_of(program.steps(), nested)
                                  ? std::min(lines, program.geometry.outer_extents[0])
                                  : lines;
  // The last band of a run is part empty, so a run has several, unless one fits it exactly.
  const std::uint64_t roomy = std::bit_floor(at_least_one(length / (4 * std::int64_t{height})));
  const std::uint64_t exact =
      length % height == 0 ? 1ULL << std::countr_zero(at_least_one(length / height)) : 1;
  return of(length, lines / length, height,
            static_cast<int>(std::min<std::uint64_t>(std::max(roomy, exact), most)));
}

MapLayout MapLayout::of(const Program& program, const TileShape& tile, int lanes) {
  const Geometry& geometry = program.geometry;
  const std::int64_t packs = geometry.inner / tile.width;
  MapLayout layout{};
  if (geometry.outer > 1) {
    const int pitch =
        geometry.transposed || (tile.width > 1 && packs >= long_line) ? 1 : std::max(lanes / tile.width, 1);
    layout.stacks = Stacking::of_lines(program, geometry.outer, tile.packs, pitch);
    const std::int64_t run = layout.stacks.length;
    const bool suits =
        geometry.transposed ? run >= 4 : lanes > 1 && (run >= 4 * tile.packs || run % tile.packs == 0);
    layout.over_lines = suits || (packs < tile.packs && run > packs);
  }
  if (layout.over_lines) {
    layout.packs = Divider::by(packs);
    layout.items = layout.stacks.size() * packs;
  } else {
    layout.stacks = Stacking::even(packs, geometry.outer, tile.packs, 1, lanes);
    layout.items = layout.stacks.size();
  }
  return layout;
}

RowTiling RowTiling::of(const Program& program, const TileShape& tile, int lanes, int sides) {
  const Geometry& geometry = program.geometry;
  RowTiling tiling{};
  tiling.packs = geometry.inner / tile.width;
  tiling.columns = geometry.columns();
  tiling.weight = 1 / static_cast<double>(tiling.columns);
  tiling.short_weight = static_cast<float>(tiling.weight);
  if (tile.holding == Holding::one_row) {
    // Two threads or more keep each access to whole sectors.
    const int least = tile.width > 1 && tiling.packs > 1 ? std::min(2, lanes) : 1;
    tiling.stacks = Stacking::even(tiling.packs, geometry.depth, tile.packs, least, lanes);
    tiling.units = geometry.rows();
    tiling.tiles = tiling.stacks.size();
  } else if (tile.holding == Holding::row_a_pack) {
    const auto pitch = static_cast<int>(std::bit_floor(at_least_one(lanes / tiling.packs)));
    tiling.stacks = Stacking::of_lines(program, geometry.outer, tile.packs, pitch);
    tiling.units = tiling.stacks.size();
    tiling.tiles = tiling.packs;
  } else {
    tiling.stacks = Stacking::of_lines(program, geometry.depth, tile.packs, 1);
    tiling.units_per_line = Divider::by(divide_up(tiling.packs, sides) * sides);
    tiling.units = geometry.outer / geometry.depth * tiling.units_per_line.divisor;
    tiling.tiles = tiling.stacks.size();
  }
  return tiling;
}

std::int64_t ColumnSums::slot_bytes(const Program& program) {
  return program.column_sums * program.geometry.columns() * (program.wide ? 8 : 4);
}

std::int64_t ColumnSums::most_slots(const Program& program) {
  return std::max<std::int64_t>(scratch_budget / slot_bytes(program), 1);
}

ColumnSums ColumnSums::dense(const void* partials, std::int64_t slots, std::int64_t columns, DataType type,
                             char* output) {
  return {{columns, 1, 1, 0, {}},
          false,
          type == DataType::f64,
          1,
          columns,
          slots,
          columns,
          static_cast<const char*>(partials),
          {{output, 1, {}, type, false}}};
}

ColumnSums ColumnSums::of(const Program& program, int first, std::int64_t slots, const void* partials) {
  const Geometry& geometry = program.geometry;
  ColumnSums sums{};
  sums.lines = Lines::of(geometry, true);
  sums.across = geometry.orientation == Orientation::across;
  sums.wide = program.wide;
  sums.columns = geometry.columns();
  sums.slots = slots;
  sums.pitch = program.column_sums * sums.columns;
  sums.partials = static_cast<const char*>(partials) + first * sums.columns * (program.wide ? 8 : 4);
  for (const Step& step : program.steps()) {
    if (step.code.op != Op::column_sum || first-- > 0 || sums.count == batch) continue;
    Output& output = sums.outputs[sums.count++];
    output = {static_cast<char*>(step.operand.data),
              step.operand.inner_stride,
              {},
              step.code.type,
              (step.mode & add_to_output) != 0};
    for (int axis = 0; axis < geometry.outer_rank; ++axis)
      output.outer_strides[axis].integer = step.operand.outer_strides[axis];
  }
  return sums;
}

}  // namespace epifuse::detail
