#include <epifuse/backends/cpu/schedule.hpp>

#include <cstdlib>

#include <epifuse/backends/cpu/fusion.hpp>
#include <epifuse/backends/cpu/traffic.hpp>
#include <epifuse/core/tile/descriptor.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Elements in a chunk, or in a part, that make it worth a task.
constexpr std::int64_t task_elements = 16384;
constexpr std::int64_t max_row_chunks = 64;
/// Merging the statistics of a chunk costs as much as those of a batch.
constexpr std::int64_t batches_in_chunk = 4;
constexpr std::int64_t max_parts = 256;
/// Fewer rows would spend more on clearing and adding a part's sums than on filling them.
constexpr std::int64_t least_part_rows = 32;
/// Beyond so many parts, that cost matters more than further threads do.
constexpr std::int64_t ample_parts = 16;
constexpr std::int64_t ample_part_rows = 128;
constexpr std::int64_t max_sum_bytes = 24 << 20;
constexpr std::int64_t max_statistic_bytes = 4 << 20;
/// The most rows of a panel, and the most columns of a tile across it, unless the panel is tall or its tiles
/// thin.
constexpr int max_side = 256;
/// A tall panel's lines are long enough to come from memory at full speed.
constexpr int tall_line_bytes = 4096;
/// Nearly so are those of a thin tile, which must fit a Buffer.
constexpr int thin_line_bytes = 2048;
/// The shape of a tile of rows that are too long for one.
constexpr int long_line_bytes = 16384;
constexpr int long_rows = 8;
/// The inputs of a panel that can be expected to stay in the second-level cache, and in the last.
constexpr std::int64_t near_panel_bytes = 512 << 10;
constexpr std::int64_t cached_panel_bytes = 4 << 20;
/// A large tile with column sums has at least so many rows, to repay adding them to the totals.
constexpr std::int64_t least_summed_rows = 16;
/// A batch of rows too few for a vector is copied to one tile's Buffer.
constexpr int max_batch_columns = tile_capacity<double> / max_lanes;
/// Lines in a tile that some operand crosses. An mx block then never spans tiles.
constexpr int crossed_lines = mx_block;

std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

int real_bytes_of(const Program& program) { return program.wide ? sizeof(double) : sizeof(float); }

/// What the second pass over a row needs of each element: v, and in a backward pass x or h.
int kept_bytes_of(const Program& program) {
  return real_bytes_of(program) * (program.step_array[program.reduction].code.op == Op::project ? 2 : 1);
}

bool fits_held(const Program& program, int rows, std::int64_t columns) {
  return rows * columns * kept_bytes_of(program) <= held_bytes;
}

/// Rows lie across the lines of every operand, so a tile may have few lines. Dropout draws along the rows.
bool allows_thin_tiles(const Program& program) {
  return std::ranges::none_of(program.steps(), [](const Step& step) {
    return step.code.op == Op::dropout || step.code.op == Op::block_scale ||
           (moves_elements(step.code) && std::abs(step.operand.inner_stride) > 1);
  });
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
  one_loop = geometry.size() * real_bytes > tile_bytes && is_lone_norm(program) &&
             shape_large_tiles(program, threads);
  if (!one_loop) shape_tiles(program, program.wide ? tile_capacity<double> : tile_capacity<float>);
  group_panels = divide_up(group_rows, panel_rows);
  panels = across ? groups * group_panels : group_panels;
  chunk_columns = columns;
  parts = program.column_sums == 0 ? panels : 1;
  if (program.reduction >= 0 && tile_columns < columns && !one_loop) {
    const std::int64_t tiles = divide_up(columns, tile_columns);
    held = tiles <= max_held_tiles && fits_held(program, panel_rows, tiles * tile_columns);
  }
  const bool is_small = geometry.size() <= task_elements;
  if (!is_small || (threads > 1 && program.reduction < 0)) cut_for_threads(program, threads);
  if (is_small) return;
  streams = outgrows_caches(program);
  choose_prefetches(program);
}

/// Returns false if rows are too long. Reproducible ones must be cut as they would be in any other layout.
bool Schedule::shape_large_tiles(const Program& program, std::int64_t threads) {
  if (across) {
    shape_tall_tiles(program, threads);
    return true;
  }
  if (columns * real_bytes_of(program) > (program.reproducible ? tile_bytes : held_bytes / 2)) {
    return !program.reproducible && shape_long_tiles(program);
  }
  tile_columns = static_cast<int>(columns);
  const bool sums = program.column_sums > 0;
  const std::int64_t most = sums ? std::max(task_elements / columns, least_summed_rows) : max_side;
  panel_rows = static_cast<int>(even_piece(group_rows, at_most(most, max_side), sums ? 1 : threads));
  return true;
}

/// For rows across the lines. A panel's height sets the order of the column sums and the size of the chunks,
/// so it follows the threads only where there are neither.
void Schedule::shape_tall_tiles(const Program& program, std::int64_t threads) {
  const int most = std::min(tall_line_bytes / real_bytes_of(program), max_panel_rows);
  const bool is_free = program.column_sums == 0 && columns <= max_side;
  const std::int64_t piece = even_piece(group_rows, most, is_free ? threads : 1);
  panel_rows = at_most(group_rows, static_cast<int>(round_up(piece, 2 * least_spaced_width)));
  least_last_rows = least_spaced_width;
  tile_columns = static_cast<int>(even_piece(columns, max_side, 1));
}

/// For long rows along the lines. A few of them share each piece of gamma, beta and the column sums.
bool Schedule::shape_long_tiles(const Program& program) {
  const int real_bytes = real_bytes_of(program);
  tile_columns = long_line_bytes / real_bytes;
  // A narrower last tile could not be read where it is.
  while ((columns - 1) % tile_columns + 1 < least_spaced_width) tile_columns += max_lanes;
  const std::int64_t cached_rows = cached_panel_bytes / (columns * kept_bytes_of(program));
  panel_rows = static_cast<int>(
      even_piece(group_rows, cached_rows == 0 ? long_rows : at_most(cached_rows, long_rows), 1));
  return tile_columns * real_bytes <= held_bytes / 2;
}

/// For buffered tiles of rows that are too long to hold. Lines come from memory faster the longer they are.
void Schedule::shape_thin_tiles(const Program& program, int capacity) {
  const int stored_bytes = size_of(program.step_array[0].code.type);
  panel_rows = at_most(group_rows, std::min({thin_line_bytes / stored_bytes, max_panel_rows, capacity / 2}));
  tile_columns = capacity / panel_rows;
  if (program.reduction < 0) return;
  batch_columns = at_most(held_bytes / kept_bytes_of(program) / panel_rows, max_batch_columns) /
                  tile_columns * tile_columns;
}

void Schedule::shape_tiles(const Program& program, int capacity) {
  const Geometry& geometry = program.geometry;
  if (across && comes_from_memory(program, real_bytes_of(program)) && columns > max_side &&
      group_rows > max_side && allows_thin_tiles(program)) {
    return shape_thin_tiles(program, capacity);
  }
  if (across) {
    panel_rows = fitting(group_rows, at_most(columns, crossed_lines), capacity, max_side);
    // Half the rows are better than a second draw of dropout's mask.
    const auto draws = [](const Step& step) { return step.code.op == Op::dropout; };
    if (std::ranges::any_of(program.steps().first(std::max(program.reduction, 0)), draws) &&
        panel_rows >= 2 * max_lanes && !fits_held(program, panel_rows, columns) &&
        fits_held(program, panel_rows / 2, columns)) {
      panel_rows /= 2;
    }
    tile_columns = fitting(columns, panel_rows, capacity, max_side);
    return;
  }
  const int least_lines = geometry.transposed ? at_most(group_rows, crossed_lines) : 1;
  tile_columns = fitting(columns, least_lines, capacity, capacity);
  const bool has_rows = geometry.orientation == Orientation::along;
  panel_rows = fitting(group_rows, tile_columns, capacity, has_rows ? max_side : capacity);
}

void Schedule::cut_for_threads(const Program& program, std::int64_t threads) {
  const std::int64_t tiles = divide_up(columns, tile_columns);
  std::int64_t chunk_tiles = divide_up(task_elements, std::int64_t{tile_columns} * panel_rows);
  if (program.reduction >= 0) {
    chunk_tiles = std::max<std::int64_t>(chunk_tiles, batches_in_chunk * batch_columns / tile_columns);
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

Prefetch Schedule::next_panel(const Step* input) const {
  return across ? Prefetch{input, 0, panel_rows} : Prefetch{input, panel_rows, 0};
}

Prefetch Schedule::next_to_read(const Program& program, const Step* input, bool has_two_inputs) const {
  if (one_loop && across) {
    return {input, static_cast<int>(divide_up(tall_line_bytes / real_bytes_of(program), panel_rows)), 0};
  }
  if (one_loop && whole_rows()) {
    // The forward pass has measured the next row already.
    const auto in_flight = program.wide ? rows_in_flight<double> : rows_in_flight<float>;
    return {input, has_two_inputs ? in_flight(tile_columns, 2) : std::max(in_flight(tile_columns, 1), 2), 0};
  }
  if (batch_columns > 0) return {input, tile_columns, 0};
  if (across || whole_rows()) return next_panel(input);
  return {input, 0, held ? static_cast<int>(columns) : tile_columns};
}

void Schedule::choose_prefetches(const Program& program) {
  const auto inputs = inputs_to_prefetch(program, real_bytes_of(program));
  if (inputs[0] == nullptr) return;
  for (int k = 0; k < 2; ++k) prefetched[k] = next_to_read(program, inputs[k], inputs[1] != nullptr);
  if (!one_loop || (!across && whole_rows())) return;
  // The second pass over a panel that stays in a cache leaves memory free to deliver the next one.
  if (panel_rows * columns * kept_bytes_of(program) <= (across ? near_panel_bytes : cached_panel_bytes)) {
    prefetched[0] = next_panel(inputs[0]);
  }
}

}  // namespace epifuse::detail::cpu
