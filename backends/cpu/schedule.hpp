// How a Program is cut up. The number of threads decides only what changes no bit.
//
// The elements form a matrix of rows and columns; without row steps a row is a line. A *panel* is a few
// neighbouring rows, and a *tile* some columns of a panel. For threads, the columns are cut into *chunks* of
// whole tiles, and the panels into *parts*, each with its own column sums.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <epifuse/backends/cpu/kernels.hpp>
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

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// Piece `index` of `count` things cut into `pieces` that differ by at most one.
inline Range share(std::int64_t count, std::int64_t pieces, std::int64_t index) {
  if (pieces == 1) return {0, count};
  const std::int64_t size = count / pieces;
  const std::int64_t larger = count % pieces;
  return {index * size + std::min(index, larger), (index + 1) * size + std::min(index + 1, larger)};
}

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
  std::int64_t chunk_columns;
  std::int64_t chunks = 1;
  std::int64_t parts;
  /// A panel of several tiles keeps its values until its rows are reduced, and need not compute them again.
  bool held = false;
  /// The workspace has room for every chunk's statistics, so threads can share a row.
  bool splittable = false;
  /// Outputs are too large to be worth keeping in the caches.
  bool streams = false;
  /// No tile needs a buffer, so tiles are large.
  bool one_loop = false;
  /// The inputs that the loops prefetch, and how far from their own place.
  const Step* prefetched[2] = {};
  int lines_ahead = 0;
  int positions_ahead = 0;

  bool whole_rows() const { return tile_columns == columns; }

  Panel panel(std::int64_t index) const {
    const std::int64_t group = group_panels == panels ? 0 : index / group_panels;
    const std::int64_t row = (index - group * group_panels) * panel_rows;
    const auto rows = static_cast<int>(std::min<std::int64_t>(panel_rows, group_rows - row));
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
  bool shape_large_tiles(const Program& program, std::int64_t threads);
  void cut_for_threads(const Program& program, std::int64_t threads);
  void choose_prefetches(const Program& program);
};

}  // namespace epifuse::detail::cpu
