// How a Program is cut up. The number of threads decides only what changes no bit.
//
// The elements form a matrix of rows and columns; without row steps a row is a line. A *panel* is a few
// neighbouring rows, and a *tile* some columns of a panel. For threads, the columns are cut into *chunks* of
// whole tiles, and the panels into *parts*, each with its own column sums.
//
// Across the lines, a *tall* panel is worked on where it is. A *thin* tile is nearly as tall, and has only as
// many columns as fit a buffer; a *batch* of them is reduced together.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <epifuse/backends/cpu/kernels.hpp>
#include <epifuse/backends/cpu/sharing.hpp>
#include <epifuse/core/program.hpp>

namespace epifuse::detail::cpu {

/// Room for a panel's values between the two passes over its tiles.
inline constexpr int held_bytes = 128 * 1024;
inline constexpr int max_held_tiles = 64;

/// Values a row that a Partial holds.
inline constexpr int partial_arrays = 3;

/// A rectangle of lines and positions. Where rows lie along the lines, a whole row counts as one line.
struct Tile {
  std::int64_t line;
  std::int64_t position;
  Extent extent;
};

struct Panel {
  /// Where its first element is.
  std::int64_t line;
  std::int64_t position;
  int rows;
};

/// An input that the loops prefetch, or null, and how far from their own place.
struct Prefetch {
  const Step* step;
  int lines;
  int positions;
};

struct Schedule {
  Schedule(const Program& program, std::int64_t threads);

  bool across;
  std::int64_t columns;
  /// Rows that one panel could span: all of them, or `inner` where they lie across the lines.
  std::int64_t group_rows;
  std::int64_t group_panels;
  std::int64_t panels;
  int panel_rows;
  int tile_columns;
  /// The last panel of a group has at least so many rows: it takes some from the one before if it must.
  int least_last_rows = 0;
  /// If not 0, tiles have too few columns to repay a reduction each, and so many columns are reduced
  /// together.
  int batch_columns = 0;
  std::int64_t chunk_columns;
  std::int64_t chunks = 1;
  std::int64_t parts;
  /// A panel of several tiles keeps its values until its rows are reduced, and need not compute them again.
  bool held = false;
  /// The workspace has room for every chunk's statistics, so threads can share a row.
  bool splittable = false;
  /// Outputs are too large to be worth keeping in the caches.
  bool streams = false;
  /// The program is a norm whose tiles need no buffer, so they are large.
  bool one_loop = false;
  Prefetch prefetched[2] = {};

  bool whole_rows() const { return tile_columns == columns; }

  Panel panel(std::int64_t index) const {
    const std::int64_t group = group_panels == panels ? 0 : index / group_panels;
    const std::int64_t even = (index - group * group_panels) * panel_rows;
    const std::int64_t latest = group_rows - least_last_rows;
    const std::int64_t row = std::min(even, latest);
    const std::int64_t end =
        even + panel_rows < group_rows ? std::min(even + panel_rows, latest) : group_rows;
    const auto rows = static_cast<int>(end - row);
    return across ? Panel{group * columns, row, rows} : Panel{row, 0, rows};
  }

  Tile tile(const Panel& panel, std::int64_t column, int count) const {
    return across ? Tile{panel.line + column, panel.position, {count, panel.rows}}
                  : Tile{panel.line, column, {panel.rows, count}};
  }

  /// The tile that starts at `column`.
  Tile tile(const Panel& panel, std::int64_t column) const {
    return tile(panel, column, static_cast<int>(std::min<std::int64_t>(tile_columns, columns - column)));
  }

  Range chunk(std::int64_t index) const {
    return {index * chunk_columns, std::min((index + 1) * chunk_columns, columns)};
  }

  /// The workspace holds doubles: each part's column sums, then a Partial for each panel and chunk.
  std::int64_t sum_doubles(const Program& program) const {
    return program.column_sums == 0 ? 0 : parts * program.column_sums * columns;
  }
  std::int64_t statistic_doubles() const {
    return splittable ? panels * chunks * partial_arrays * panel_rows : 0;
  }

 private:
  void shape_tiles(const Program& program, int capacity);
  void shape_thin_tiles(const Program& program, int capacity);
  bool shape_large_tiles(const Program& program, std::int64_t threads);
  void shape_tall_tiles(const Program& program, std::int64_t threads);
  bool shape_long_tiles(const Program& program);
  void cut_for_threads(const Program& program, std::int64_t threads);
  Prefetch next_panel(const Step* input) const;
  Prefetch next_to_read(const Program& program, const Step* input, bool has_two_inputs) const;
  void choose_prefetches(const Program& program);
};

}  // namespace epifuse::detail::cpu
