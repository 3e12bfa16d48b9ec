// Each thread's running column sums, in shared memory, where a run-time chain can index them.
#pragma once

#include <epifuse/backends/hip/backend.hpp>

namespace epifuse::detail::hip {

template <class Tile>
struct ColumnAccumulators {
  using Real = typename Tile::Real;
  static constexpr int per_pack = Tile::across ? 1 : Tile::width;
  static constexpr int per_thread = Tile::size / Tile::rows;
  /// Neighbouring threads keep neighbouring cells, so accesses are wide and free of bank conflicts.
  static constexpr int cell_size = pack_alignment(per_pack * sizeof(Real)) / sizeof(Real);
  struct alignas(cell_size * sizeof(Real)) Cell {
    Real values[cell_size];
  };
  Cell* cells;

  EPIFUSE_DEVICE Cell& cell(int sum, int element, int thread) const {
    constexpr int cells_a_thread = per_thread / cell_size;
    return cells[((sum * static_cast<int>(blockDim.x / wave_size()) + thread / wave_size()) * cells_a_thread +
                  element / cell_size) *
                     wave_size() +
                 thread % wave_size()];
  }

  EPIFUSE_DEVICE void clear(int sums) const {
    for (int sum = 0; sum < sums; ++sum) {
      EPIFUSE_UNROLL
      for (int element = 0; element < per_thread; element += cell_size) cell(sum, element, threadIdx.x) = {};
    }
  }

  EPIFUSE_DEVICE void add(int sum, int u, const Real* values) const {
    EPIFUSE_UNROLL
    for (int first = 0; first < per_pack; first += cell_size) {
      Cell& place = cell(sum, u * per_pack + first, threadIdx.x);
      Cell total = place;
      EPIFUSE_UNROLL
      for (int k = 0; k < cell_size; ++k) total.values[k] += values[first + k];
      place = total;
    }
  }

  /// Gives each thread the totals of those in its wave that hold the same columns.
  EPIFUSE_DEVICE void add_up_wave(int sums, int sides, int span) const {
    EPIFUSE_ROLLED
    for (int mask = 1; mask < wave_size(); mask *= 2) {
      if (mask >= sides && mask < span) continue;
      EPIFUSE_ROLLED
      for (int sum = 0; sum < sums; ++sum) {
        Cell own[per_thread / cell_size];
        EPIFUSE_UNROLL
        for (int i = 0; i < per_thread / cell_size; ++i) own[i] = cell(sum, i * cell_size, threadIdx.x);
        EPIFUSE_UNROLL
        for (int i = 0; i < per_thread / cell_size; ++i) {
          EPIFUSE_UNROLL
          for (Real& value : own[i].values) value += exchange(value, mask);
          cell(sum, i * cell_size, threadIdx.x) = own[i];
        }
      }
    }
  }

  /// Adds up the block's threads that hold the same columns, and writes its partial rows.
  EPIFUSE_DEVICE void write_partial_rows(const RowLayout& layout, std::int64_t slot, int chunk) const {
    const int sides = 1 << layout.side_bits;
    const int span = layout.group * sides;
    const auto threads = static_cast<int>(blockDim.x);
    add_up_wave(layout.column_sums, sides, span);
    __syncthreads();
    for (int place = static_cast<int>(threadIdx.x); place < layout.group * per_thread; place += threads) {
      const int member = place / per_pack % layout.group;
      const int u = place / per_pack / layout.group;
      const int element = u * per_pack + place % per_pack;
      const TileColumns columns =
          layout.tiling.columns_of<Tile>(static_cast<typename Tile::Index>(chunk) * layout.group + member);
      if (u >= columns.count) continue;
      for (int sum = 0; sum < layout.column_sums; ++sum) {
        Real total = 0;
        for (int first = member * sides; first < threads; first += span < wave_size() ? wave_size() : span)
          total += cell(sum, element, first).values[element % cell_size];
        static_cast<Real*>(layout.partial_rows)[(slot * layout.column_sums + sum) * layout.tiling.columns +
                                                columns.first + u * columns.step + place % per_pack] = total;
      }
    }
  }
};

}  // namespace epifuse::detail::hip
