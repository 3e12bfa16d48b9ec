#include <epifuse/backends/cpu/schedule.hpp>

#include <epifuse/backends/cpu/fusion.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Elements in a chunk, or in a part, that make it worth a task.
constexpr std::int64_t task_elements = 16384;
constexpr std::int64_t max_row_chunks = 64;
constexpr std::int64_t max_parts = 256;
/// Fewer rows would spend more on clearing and adding a part's sums than on filling them.
constexpr std::int64_t least_part_rows = 32;
/// Beyond so many parts, that cost matters more than further threads do.
constexpr std::int64_t ample_parts = 16;
constexpr std::int64_t ample_part_rows = 128;
constexpr std::int64_t max_sum_bytes = 24 << 20;
constexpr std::int64_t max_statistic_bytes = 4 << 20;
constexpr std::int64_t streaming_bytes = 16 << 20;
/// Smaller inputs are likely to be in some cache, where prefetches only cost time.
constexpr std::int64_t prefetching_bytes = 4 << 20;
constexpr int prefetch_distance_bytes = 2048;
constexpr std::int64_t large_tile_elements = 1 << 18;
/// A large tile with column sums has at least so many rows, to repay adding them to the totals.
constexpr std::int64_t least_summed_rows = 16;
/// Lines in a tile that some operand crosses. An mx block then never spans tiles.
constexpr int crossed_lines = mx_block;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a <= b ? 1 : (a - 1) / b + 1; }

int real_bytes_of(const Program& program) { return program.wide ? sizeof(double) : sizeof(float); }

bool fits_held(const Program& program, int rows, std::int64_t columns) {
  const int arrays = program.step_array[program.reduction].code.op == Op::project ? 2 : 1;
  return rows * columns * real_bytes_of(program) * arrays <= held_bytes;
}

/// The size, at most `limit`, that cuts `count` things into a multiple of `shares` even pieces.
std::int64_t even_piece(std::int64_t count, std::int64_t limit, std::int64_t shares) {
  return shares == 1 && count <= limit ? count : divide_up(count, shares * divide_up(count, shares * limit));
}

int at_most(std::int64_t count, int limit) { return static_cast<int>(std::min<std::int64_t>(count, limit)); }

/// How many of `count` things of `size` elements go into a tile: all, or a multiple of a vector's lanes if
/// that wastes little.
int fitting(std::int64_t count, int size, int capacity, int limit) {
  if (count <= limit && count * size <= capacity) return static_cast<int>(count);
  const int most = std::min(capacity / size, limit);
  return most < 2 * max_lanes ? most : most / max_lanes * max_lanes;
}

}  // namespace

Schedule::Schedule(const Program& program, std::int64_t threads)
    : across(program.geometry.orientation == Orientation::across) {
  const Geometry& geometry = program.geometry;
  const int real_bytes = real_bytes_of(program);
  const std::int64_t groups = geometry.depth == 1 ? geometry.outer : geometry.outer / geometry.depth;
  columns = across ? geometry.depth : geometry.depth * geometry.inner;
  group_rows = across ? geometry.inner : groups;
  one_loop = geometry.size() * real_bytes > tile_bytes && is_one_loop(program) &&
             shape_large_tiles(program, threads);
  if (!one_loop) shape_tiles(program, program.wide ? tile_capacity<double> : tile_capacity<float>);
  group_panels = divide_up(group_rows, panel_rows);
  panels = across ? groups * group_panels : group_panels;
  chunk_columns = columns;
  parts = program.column_sums == 0 ? panels : 1;
  if (program.reduction >= 0 && tile_columns < columns) {
    const std::int64_t tiles = divide_up(columns, tile_columns);
    held = tiles <= max_held_tiles && fits_held(program, panel_rows, tiles * tile_columns);
  }
  const bool is_small = geometry.size() <= task_elements;
  if (!is_small || (threads > 1 && program.reduction < 0)) cut_for_threads(program, threads);
  if (is_small) return;
  streams = geometry.size() * size_of(program.step_array[program.lead].code.type) >= streaming_bytes;
  if (geometry.size() * real_bytes >= prefetching_bytes) choose_prefetches(program);
}

/// Returns false if rows are too long. Reproducible ones must be cut as they would be in any other layout.
bool Schedule::shape_large_tiles(const Program& program, std::int64_t threads) {
  if (program.reduction < 0) {
    const bool shares_lines = group_rows < 4 * threads && group_rows % threads != 0;
    if (columns > large_tile_elements || shares_lines) {
      // Whole cache lines, and whole Vectors of any instruction set.
      constexpr std::int64_t grain = 4 * max_lanes;
      const std::int64_t piece = even_piece(columns, large_tile_elements, threads);
      tile_columns = at_most(columns, static_cast<int>(divide_up(piece, grain) * grain));
      panel_rows = 1;
    } else {
      tile_columns = static_cast<int>(columns);
      panel_rows = group_rows == 1
                       ? 1
                       : static_cast<int>(even_piece(group_rows, large_tile_elements / columns, threads));
    }
    return true;
  }
  if (columns * real_bytes_of(program) > (program.reproducible ? tile_bytes : held_bytes / 2)) return false;
  tile_columns = static_cast<int>(columns);
  const bool sums = program.column_sums > 0;
  const std::int64_t most = sums ? std::max(task_elements / columns, least_summed_rows) : max_panel_rows;
  panel_rows = static_cast<int>(even_piece(group_rows, at_most(most, max_panel_rows), sums ? 1 : threads));
  return true;
}

void Schedule::shape_tiles(const Program& program, int capacity) {
  const Geometry& geometry = program.geometry;
  if (across) {
    panel_rows = fitting(group_rows, at_most(columns, crossed_lines), capacity, max_panel_rows);
    // Half the rows are better than a second draw of dropout's mask.
    const auto draws = [](const Step& step) { return step.code.op == Op::dropout; };
    if (std::ranges::any_of(program.steps().first(std::max(program.reduction, 0)), draws) &&
        panel_rows >= 2 * max_lanes && !fits_held(program, panel_rows, columns) &&
        fits_held(program, panel_rows / 2, columns)) {
      panel_rows /= 2;
    }
    tile_columns = fitting(columns, panel_rows, capacity, max_panel_rows);
    return;
  }
  const int least_lines = geometry.transposed ? at_most(group_rows, crossed_lines) : 1;
  tile_columns = fitting(columns, least_lines, capacity, capacity);
  const bool has_rows = geometry.orientation == Orientation::along;
  panel_rows = fitting(group_rows, tile_columns, capacity, has_rows ? max_panel_rows : capacity);
}

void Schedule::cut_for_threads(const Program& program, std::int64_t threads) {
  const std::int64_t tiles = divide_up(columns, tile_columns);
  std::int64_t chunk_tiles = divide_up(task_elements, std::int64_t{tile_columns} * panel_rows);
  if (program.reduction >= 0) {
    chunk_tiles = held ? tiles : std::max(chunk_tiles, divide_up(tiles, max_row_chunks));
  } else {
    chunk_tiles = even_piece(tiles, chunk_tiles, threads);
  }
  chunk_columns = chunk_tiles * tile_columns;
  chunks = divide_up(tiles, chunk_tiles);
  constexpr auto double_bytes = static_cast<std::int64_t>(sizeof(double));
  splittable = program.reduction >= 0 && chunks > 1 &&
               panels <= max_statistic_bytes / (chunks * partial_arrays * panel_rows * double_bytes);
  if (program.column_sums == 0) return;
  const std::int64_t size = program.geometry.size();
  const std::int64_t rows = size / columns;
  parts = std::max<std::int64_t>(std::min({panels, max_parts, size / task_elements, rows / least_part_rows,
                                           std::max(rows / ample_part_rows, ample_parts),
                                           max_sum_bytes / double_bytes / program.column_sums / columns}),
                                 1);
}

void Schedule::choose_prefetches(const Program& program) {
  int count = 0;
  for (const Step& step : program.steps()) {
    if (count < 2 && step.code.input == Input::tensor && step.operand.inner_stride == 1 &&
        step.operand.is_whole(program.geometry)) {
      prefetched[count++] = &step;
    }
  }
  if (one_loop && program.reduction >= 0) {
    // The forward pass has measured the next row already.
    const auto in_flight = program.wide ? rows_in_flight<double> : rows_in_flight<float>;
    lines_ahead = count == 2 ? in_flight(tile_columns, 2) : std::max(in_flight(tile_columns, 1), 2);
  } else if (one_loop) {
    positions_ahead = prefetch_distance_bytes / real_bytes_of(program);
  } else if (across) {
    positions_ahead = panel_rows;
  } else if (whole_rows()) {
    lines_ahead = panel_rows;
  } else {
    positions_ahead = held ? static_cast<int>(columns) : tile_columns;
  }
}

}  // namespace epifuse::detail::cpu
