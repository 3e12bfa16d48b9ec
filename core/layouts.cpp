// The host side of core/tile: how a program's elements are dealt to tiles.
#include <algorithm>
#include <bit>

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/core/tile/map.hpp>

namespace epifuse::detail {

namespace {

bool is_packable(const Program& program, int width) {
  const Geometry& geometry = program.geometry;
  // Leaves room below 2^31 for the items and packs that round a launch up.
  constexpr std::int64_t most_packs = std::int64_t{1} << 30;
  if (geometry.inner % width != 0 || geometry.inner / width * (geometry.outer + 3) > most_packs) return false;
  return std::ranges::all_of(program.steps(), [&](const Step& step) {
    const Operand& operand = step.operand;
    if (!has_operand(step.code)) return true;
    if (operand.nested) return false;
    if (!moves_elements(step.code)) return true;
    const int size = size_of(step.code.type);
    if (operand.outer_stride < 0 || operand.outer_stride >= (std::int64_t{1} << 32) / size) return false;
    if (operand.inner_stride != 1) return operand.inner_stride == 0;
    const auto address = reinterpret_cast<std::uintptr_t>(operand.data);
    return ((address | static_cast<std::uintptr_t>(operand.outer_stride * size)) &
            (pack_alignment(size * width) - 1)) == 0;
  });
}

}  // namespace

bool fits(const Program& program, std::span<const Slot> slots, const TileShape& tile) {
  if (tile.orientation != program.geometry.orientation) return false;
  if (!tile.packed) return true;
  bool contiguous = true;
  match(program, slots, [&](const Slot& slot, const Step* step) {
    if (slot.streamed && step != nullptr && step->operand.inner_stride != 1) contiguous = false;
  });
  return contiguous && is_packable(program, tile.width);
}

Peel Peel::of(const Program& program, int width) {
  const Step& lead = program.step_array[program.lead];
  if (!moves_elements(lead.code) || lead.operand.inner_stride != 1 || lead.operand.nested) return {};
  const int size = size_of(lead.code.type);
  const int mask = pack_alignment(size * width) / size - 1;
  if (mask != width - 1) return {};
  return {static_cast<int>(reinterpret_cast<std::uintptr_t>(lead.operand.data) / size & mask),
          static_cast<int>(lead.operand.outer_stride & mask)};
}

MapLayout MapLayout::of(const Program& program, const TileShape& tile) {
  const Geometry& geometry = program.geometry;
  MapLayout layout{};
  if (geometry.transposed && tile.packs == 4) {
    const std::int64_t packs = divide_up(geometry.inner, tile.width);
    const std::int64_t stacks = divide_up(geometry.outer, tile.packs);
    const auto bits_for = [](std::int64_t count, int most) {
      return static_cast<std::uint8_t>(
          std::min(most, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) - 1));
    };
    layout.order = Order::stacked;
    // Packed operands are all contiguous along the lines, and gain nothing from patches.
    layout.width_bits = tile.packed ? 0 : bits_for(packs, 3);
    layout.height_bits = tile.packed ? 0 : bits_for(stacks, 4);
    layout.per_line = Divider::by(divide_up(packs, 1 << layout.width_bits));
    layout.items = layout.per_line.divisor * divide_up(stacks, 1 << layout.height_bits)
                   << (layout.width_bits + layout.height_bits);
    return layout;
  }
  const Operand& lead = program.step_array[program.lead].operand;
  const auto nested = [](const Step& step) { return has_operand(step.code) && step.operand.nested; };
  if (!tile.packed) layout.peel = Peel::of(program, tile.width);
  std::int64_t packs = 0;
  if (!tile.packed && lead.outer_stride == geometry.inner * lead.inner_stride &&
      std::ranges::none_of(program.steps(), nested)) {
    layout.order = Order::flat;
    layout.per_line = Divider::by(geometry.inner);
    packs = divide_up(geometry.size() + layout.peel.first, tile.width);
  } else {
    layout.order = Order::by_line;
    layout.per_line = Divider::by(layout.peel.packs(geometry.inner, tile.width));
    packs = layout.per_line.divisor * geometry.outer;
  }
  layout.items = divide_up(packs, std::int64_t{weave} * tile.packs) * weave;
  return layout;
}

std::int64_t ColumnSums::slot_bytes(const Program& program) {
  return program.column_sums * program.geometry.columns() * (program.wide ? 8 : 4);
}

std::int64_t ColumnSums::most_slots(const Program& program) {
  return std::max<std::int64_t>(scratch_budget / slot_bytes(program), 1);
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
