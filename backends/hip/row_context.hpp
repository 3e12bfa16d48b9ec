// How the threads of a panel, and the blocks of a cluster, bring a row together (see row_kernel.hpp).
#pragma once

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/backends/hip/column_accumulators.hpp>
#include <epifuse/backends/hip/wave_context.hpp>
#include <epifuse/core/centring.hpp>

namespace epifuse::detail::hip {

/// The context (core/tile/operations.hpp) of one thread for one strip.
template <class Tile>
struct RowContext : WaveContext {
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

  EPIFUSE_DEVICE Phase phase() const { return is_short ? Phase::whole : layout.phase; }
  EPIFUSE_DEVICE bool writes() const { return phase() != Phase::measure; }
  EPIFUSE_DEVICE bool leads() const { return member == 0 && chunk == 0; }
  EPIFUSE_DEVICE void add_columns(int sum, int u, const Real* values) const {
    accumulators.add(sum, u, values);
  }

  EPIFUSE_DEVICE bool moments(const Real (&v)[Tile::size], bool centred, Real epsilon,
                              RowState<Real> (&rows)[R]) {
    if (phase() == Phase::apply) {
      for_each_merged([&](int r, const Moments& total) { rows[r] = RowState<Real>::from(total, epsilon); });
      return true;
    }
    Real weight = row_weight();
    if (phase() == Phase::measure) weight = 1 / static_cast<Real>(chunk_columns());
    measure_rows<R, Real, true>(
        centred, epsilon,
        [&](const Centring<Real>* centring, Real(&sums)[2 * R], bool first) {
          Tile::for_each(sites, [&](int i, int r) { centring[r].add(v[i], sums + 2 * r, first); });
          reduce(sums, Sum{});
          EPIFUSE_UNROLL
          for (int i = 0; i < 2 * R; ++i) sums[i] *= weight;
        },
        // Every wave of a panel holds the same rows, so a wave's vote is the whole block's and cluster's.
        [](bool again) { return any_in_wave(again); },
        [&](const Centring<Real>* centring) {
          EPIFUSE_UNROLL
          for (int r = 0; r < R; ++r) {
            if (phase() == Phase::measure) record(r, centring[r].moments(chunk_columns()));
            rows[r] = centring[r].state(epsilon);
          }
        });
    return phase() == Phase::whole;
  }

  EPIFUSE_DEVICE bool averages(Real (&sums)[2 * R]) {
    if (phase() == Phase::apply) {
      for_each_merged(
          [&](int r, const Moments& total) { averages_of(total, layout.tiling.columns, sums + 2 * r); });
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
  static constexpr bool is_short = Tile::holding == Holding::row_a_pack;

  struct Sum {
    EPIFUSE_DEVICE Real operator()(Real a, Real b) const { return a + b; }
  };

  EPIFUSE_DEVICE Real row_weight() const { return layout.tiling.weight_as<Real>(); }

  /// Elements of each row in this chunk.
  EPIFUSE_DEVICE int chunk_columns() const {
    const auto start = [&](int of_chunk) {
      const std::int64_t first =
          layout.tiling.columns_of<Tile>(static_cast<typename Tile::Index>(of_chunk) * layout.group).first;
      return first < layout.tiling.columns ? first : layout.tiling.columns;
    };
    return static_cast<int>(start(chunk + 1) - start(chunk));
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
    const auto join_lanes = [&](int mask) {
      EPIFUSE_UNROLL
      for (int n = 0; n < N; ++n) values[n] = join(values[n], exchange(values[n], mask));
    };
    if (!Tile::across && !is_short && span >= wave_size()) {
      EPIFUSE_UNROLL
      for (int mask = 1; mask < wave_size(); mask *= 2) join_lanes(mask);
    } else {
      EPIFUSE_ROLLED
      for (int mask = sides; mask < span && mask < wave_size(); mask *= 2) join_lanes(mask);
    }
    if (is_short || span <= wave_size()) return;

    // After the mailbox, shared memory holds the totals, a list from each wave, and twice a list from each
    // block.
    struct alignas(pack_alignment(N * sizeof(Real))) Values {
      Real values[N];
    };
    const int size = sides * N;
    const int pitch = sides * 2 * R;
    const int waves = static_cast<int>(blockDim.x / wave_size());
    constexpr int mailbox_size = Mailbox::bytes / sizeof(Real);
    Real* const totals = shared + mailbox_size;
    Real* const lists = totals + pitch;
    if (threadIdx.x % wave_size() < static_cast<unsigned>(sides)) {
      Values own;
      EPIFUSE_UNROLL
      for (int n = 0; n < N; ++n) own.values[n] = values[n];
      reinterpret_cast<Values*>(lists + threadIdx.x / wave_size() * pitch)[side] = own;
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
    const Values joined = reinterpret_cast<const Values*>(totals)[side];
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) values[n] = joined.values[n];
  }
};

}  // namespace epifuse::detail::hip
