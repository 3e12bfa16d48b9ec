#include <epifuse/backends/cpu/schedule.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Elements in a chunk, or in a part, that make it worth a task.
constexpr std::int64_t task_elements = 32768;
constexpr std::int64_t max_row_chunks = 64;
constexpr std::int64_t max_parts = 256;
/// Fewer rows would spend more on clearing and adding a part's sums than on filling them.
constexpr std::int64_t least_part_rows = 32;
constexpr std::int64_t max_sum_bytes = 24 << 20;
constexpr std::int64_t max_statistic_bytes = 4 << 20;
constexpr std::int64_t streaming_bytes = 16 << 20;
/// Lines in a tile that some operand crosses. An mx block then never spans tiles.
constexpr int crossed_lines = mx_block;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a <= b ? 1 : (a - 1) / b + 1; }

int at_most(std::int64_t count, int limit) { return static_cast<int>(std::min<std::int64_t>(count, limit)); }

/// How many of `count` things of `size` elements go into a tile: all, or a multiple of a vector's lanes if
/// that wastes little.
int fitting(std::int64_t count, int size, int capacity, int limit) {
  if (count <= limit && count * size <= capacity) return static_cast<int>(count);
  const int most = std::min(capacity / size, limit);
  return most < 2 * max_lanes ? most : most / max_lanes * max_lanes;
}

}  // namespace

Schedule::Schedule(const Program& program) : across(program.geometry.orientation == Orientation::across) {
  const Geometry& geometry = program.geometry;
  const int real_bytes = program.wide ? sizeof(double) : sizeof(float);
  const std::int64_t groups = geometry.depth == 1 ? geometry.outer : geometry.outer / geometry.depth;
  columns = across ? geometry.depth : geometry.depth * geometry.inner;
  group_rows = across ? geometry.inner : groups;
  shape_tiles(program, program.wide ? tile_capacity<double> : tile_capacity<float>);
  group_panels = divide_up(group_rows, panel_rows);
  panels = across ? groups * group_panels : group_panels;
  chunk_columns = columns;
  parts = program.column_sums == 0 ? panels : 1;
  if (program.reduction >= 0 && tile_columns < columns) {
    const int arrays = program.step_array[program.reduction].code.op == Op::project ? 2 : 1;
    const std::int64_t tiles = divide_up(columns, tile_columns);
    held = tiles <= max_held_tiles && tiles * tile_columns * panel_rows * real_bytes * arrays <= held_bytes;
  }
  if (geometry.size() > task_elements) cut_for_threads(program);
  streams = geometry.size() >= streaming_bytes / size_of(program.step_array[program.lead].code.type);
}

void Schedule::shape_tiles(const Program& program, int capacity) {
  const Geometry& geometry = program.geometry;
  if (across) {
    panel_rows = fitting(group_rows, at_most(columns, crossed_lines), capacity, max_panel_rows);
    tile_columns = fitting(columns, panel_rows, capacity, max_panel_rows);
    return;
  }
  const int least_lines = geometry.transposed ? at_most(group_rows, crossed_lines) : 1;
  tile_columns = fitting(columns, least_lines, capacity, capacity);
  const bool has_rows = geometry.orientation == Orientation::along;
  panel_rows = fitting(group_rows, tile_columns, capacity, has_rows ? max_panel_rows : capacity);
}

void Schedule::cut_for_threads(const Program& program) {
  const std::int64_t tiles = divide_up(columns, tile_columns);
  std::int64_t chunk_tiles = task_elements / (std::int64_t{tile_columns} * panel_rows);
  if (program.reduction >= 0)
    chunk_tiles = held ? tiles : std::max(chunk_tiles, divide_up(tiles, max_row_chunks));
  chunk_columns = chunk_tiles * tile_columns;
  chunks = divide_up(tiles, chunk_tiles);
  constexpr auto double_bytes = static_cast<std::int64_t>(sizeof(double));
  splittable = program.reduction >= 0 && chunks > 1 &&
               panels <= max_statistic_bytes / (chunks * 2 * panel_rows * double_bytes);
  if (program.column_sums == 0) return;
  const std::int64_t size = program.geometry.size();
  parts = std::max<std::int64_t>(
      std::min({panels, max_parts, size / task_elements, size / columns / least_part_rows,
                max_sum_bytes / double_bytes / program.column_sums / columns}),
      1);
}

}  // namespace epifuse::detail::cpu
