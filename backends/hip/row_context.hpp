// How the threads of a panel, and the blocks of a cluster, bring a row together (see row_kernel.hpp).
#pragma once

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/core/tile/operations.hpp>

namespace epifuse::detail::hip {

/// Each thread's running column sums, in shared memory, where a run-time chain can index them.
template <class Tile>
struct ColumnAccumulators {
  using Real = typename Tile::Real;
  static constexpr int per_pack = Tile::across ? 1 : Tile::width;
  static constexpr int per_thread = per_pack * Tile::packs;
  /// Neighbouring threads keep neighbouring cells, so accesses are wide and free of bank conflicts.
  static constexpr int cell_size = pack_alignment(per_pack * sizeof(Real)) / sizeof(Real);
  struct alignas(cell_size * sizeof(Real)) Cell {
    Real values[cell_size];
  };
  Cell* cells;

  EPIFUSE_DEVICE Cell& cell(int sum, int element, int thread) const {
    return cells[(sum * per_thread + element) / cell_size * blockDim.x + thread];
  }

  EPIFUSE_DEVICE void clear(int sums) const {
    for (int element = 0; element < sums * per_thread; element += cell_size)
      cell(0, element, threadIdx.x) = {};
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

  EPIFUSE_DEVICE Real get(int sum, int element, int thread) const {
    return cell(sum, element, thread).values[element % cell_size];
  }
};

/// The context (core/tile/operations.hpp) of one thread for one strip.
template <class Tile>
struct RowContext {
  using Real = typename Tile::Real;
  using Phase = RowLayout::Phase;
  static constexpr int R = Tile::rows;

  const RowLayout& layout;
  const typename Tile::Sites& sites;
  Real* shared;
  ColumnAccumulators<Tile> accumulators;
  Mailbox& mailbox;
  std::int64_t strip;
  int chunk;
  /// The thread's place in its panel.
  int side;
  int member;
  /// Elements of each row in this chunk.
  int chunk_columns;

  /// Packed kernels stay lean by leaving the rows that are read twice to the others.
  EPIFUSE_DEVICE Phase phase() const { return Tile::packed ? Phase::whole : layout.phase; }
  EPIFUSE_DEVICE bool writes() const { return phase() != Phase::measure; }
  EPIFUSE_DEVICE bool leads() const { return member == 0 && chunk == 0; }
  EPIFUSE_DEVICE void add_columns(int sum, int u, const Real* values) const {
    accumulators.add(sum, u, values);
  }

  /// Takes the mean, then the sums of the distances from it and of their squares. The first of those corrects
  /// the mean's rounding. The second step is repeated, rarely, where that correction is large (a row that is
  /// constant or nearly so) or the squares overflow f32.
  EPIFUSE_DEVICE bool moments(const Real (&v)[Tile::size], bool centred, Real epsilon,
                              RowState<Real> (&rows)[R]) {
    if (phase() == Phase::apply) {
      for_each_merged([&](int r, const Moments& total) { rows[r] = RowState<Real>::from(total, epsilon); });
      return true;
    }
    const Real weight = phase() == Phase::whole ? row_weight() : 1 / static_cast<Real>(chunk_columns);
    Real centre[R] = {};
    if (centred) {
      Tile::for_each(sites, [&](int i, int r) { centre[r] = multiply_add(v[i], weight, centre[r]); });
      reduce(centre, Sum{});
    }
    Real scale[R];
    Real shift[R];
    Real variance[R];
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) scale[r] = 1;
    EPIFUSE_ROLLED
    for (bool last = false;; last = true) {
      Real sums[2 * R] = {};
      Tile::for_each(sites, [&](int i, int r) {
        const Real distance = multiply_add(v[i], scale[r], -centre[r] * scale[r]);
        sums[2 * r] += distance;
        sums[2 * r + 1] = multiply_add(distance, distance, sums[2 * r + 1]);
      });
      reduce(sums, Sum{});
      bool again = false;
      EPIFUSE_UNROLL
      for (int r = 0; r < R; ++r) {
        shift[r] = centred ? sums[2 * r] * weight : 0;
        variance[r] = multiply_add(-shift[r], shift[r], sums[2 * r + 1] * weight);
        again = again || !is_sound(shift[r], variance[r]);
      }
      // Every wave of a panel holds the same rows, so a wave's vote is the whole block's and cluster's.
      if (last || !any_in_wave(again)) break;
      EPIFUSE_UNROLL
      for (int r = 0; r < R; ++r) {
        if (is_sound(shift[r], variance[r])) continue;
        if (shift[r] - shift[r] == 0) centre[r] += shift[r];
        if (sizeof(Real) == 4 && !(variance[r] - variance[r] == 0)) scale[r] = overflow_scale;
      }
    }
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) {
      if (variance[r] < 0) variance[r] = 0;
      // A variance of 0 needs no scale, which would take epsilon out of range.
      const bool scaled = sizeof(Real) == 4 && scale[r] != 1;
      const Real down = scaled && variance[r] != 0 ? overflow_scale : 1;
      const Real up = scaled ? 1 / overflow_scale : 1;
      if (phase() == Phase::whole) {
        rows[r] = {centre[r], shift[r] * up, variance[r] * up * up,
                   inverse_root(multiply_add(epsilon * down, down, variance[r])) * down};
      } else {
        record(r, {static_cast<double>(chunk_columns), centre[r] + double{shift[r]} * up,
                   double{variance[r]} * up * up});
      }
    }
    return phase() == Phase::whole;
  }

  EPIFUSE_DEVICE bool averages(Real (&sums)[2 * R]) {
    if (phase() == Phase::apply) {
      for_each_merged([&](int r, const Moments& total) { averages_of(total, layout.columns, sums + 2 * r); });
      return true;
    }
    reduce(sums, Sum{});
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) {
      if (phase() == Phase::measure) record(r, {0, sums[2 * r], sums[2 * r + 1]});
      sums[2 * r] *= row_weight();
      sums[2 * r + 1] *= row_weight();
    }
    return phase() == Phase::whole;
  }

  /// An mx block always fits one panel.
  EPIFUSE_DEVICE bool largest(Real (&values)[R]) {
    reduce(values, [](Real a, Real b) { return larger(a, b); });
    return true;
  }

 private:
  /// Brings the square of any f32, summed over the longest row that stays on chip, into range.
  static constexpr Real overflow_scale = 0x1p-76F;

  struct Sum {
    EPIFUSE_DEVICE Real operator()(Real a, Real b) const { return a + b; }
  };

  static EPIFUSE_DEVICE bool is_sound(Real shift, Real variance) {
    return shift * shift <= variance && variance - variance == 0;
  }

  EPIFUSE_DEVICE Real row_weight() const {
    if constexpr (sizeof(Real) == 4) {
      return layout.short_weight;
    } else {
      return layout.weight;
    }
  }

  /// The number of a strip's first row for this thread, counting the rows that pad the strips.
  EPIFUSE_DEVICE std::int64_t first_row(std::int64_t of_strip) const {
    return ((of_strip << layout.side_bits) + side) * R;
  }

  template <class Visit>
  EPIFUSE_DEVICE void for_each_merged(const Visit& visit) const {
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) visit(r, layout.merged[first_row(strip) + r]);
  }

  EPIFUSE_DEVICE void record(int r, const Moments& share) const {
    if (member != 0) return;
    layout.measured[(first_row(strip - layout.first_strip) + r) * layout.chunks.divisor + chunk] = share;
  }

  /// Joins the values of all threads that hold the same rows, and gives each the same bits.
  template <int N, class Join>
  EPIFUSE_DEVICE void reduce(Real (&values)[N], const Join& join) {
    const int sides = Tile::across ? 1 << layout.side_bits : 1;
    const int span = layout.group * sides;
    EPIFUSE_UNROLL
    for (int mask = 1; mask < wave_size(); mask *= 2) {
      if (mask < sides || mask >= span) continue;
      EPIFUSE_UNROLL
      for (int n = 0; n < N; ++n) values[n] = join(values[n], exchange(values[n], mask));
    }
    if (span <= wave_size()) return;

    // After the mailbox, shared memory holds the totals, a list from each wave, and twice a list from each
    // block.
    const int size = sides * N;
    const int pitch = sides * 2 * R;
    const int waves = static_cast<int>(blockDim.x / wave_size());
    Real* const totals = shared + Mailbox::bytes / sizeof(Real);
    Real* const lists = totals + pitch;
    if (threadIdx.x % wave_size() < static_cast<unsigned>(sides)) {
      EPIFUSE_UNROLL
      for (int n = 0; n < N; ++n) lists[threadIdx.x / wave_size() * pitch + n * sides + side] = values[n];
    }
    __syncthreads();
    const auto join_lists = [&](const Real* first, int count) {
      Real total = *first;
#pragma unroll 4
      for (int list = 1; list < count; ++list) total = join(total, first[list * pitch]);
      return total;
    };
    const auto blocks = static_cast<int>(layout.chunks.divisor);
    if (layout.clustered) {
      mailbox.await_others();
      if (threadIdx.x == 0) mailbox.expect(blocks * size * static_cast<int>(sizeof(Real)));
    }
    Real* const inbox = lists + (waves + mailbox.buffer() * blocks) * pitch;
    EPIFUSE_ROLLED
    for (auto i = static_cast<int>(threadIdx.x); i < size; i += span) {
      const Real total = join_lists(lists + i, waves);
      totals[i] = total;
      EPIFUSE_ROLLED
      for (int rank = 0; layout.clustered && rank < blocks; ++rank)
        mailbox.send(rank, inbox + chunk * pitch + i, total);
    }
    if (layout.clustered) {
      EPIFUSE_ROLLED
      for (auto i = static_cast<int>(threadIdx.x); i < size; i += span) {
        mailbox.receive();
        totals[i] = join_lists(inbox + i, blocks);
      }
      mailbox.next();
    }
    __syncthreads();
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) values[n] = totals[n * sides + side];
  }
};

}  // namespace epifuse::detail::hip
