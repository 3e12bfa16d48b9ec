// A thread's sums as a tile (core/tile/sites.hpp), so that the stages run on them where they are. The other
// lanes of its quad, and the other blocks of a cluster, hold the rest of its rows.
#pragma once

#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/backends/hip/warpgroup/buffered_sites.hpp>
#include <epifuse/backends/hip/warpgroup/form.hpp>
#include <epifuse/core/centring.hpp>
#include <epifuse/core/tile/operations.hpp>

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

namespace epifuse::detail::hip {

/// R rows, 8 apart, with P packs of V elements in each, a quad's packs apart. Pack u is in row u % R.
template <int V, int R, int P>
struct SumSites {
  std::uint32_t row;
  std::uint32_t column;
  /// The packs that exist in each row.
  int counts[R];

  EPIFUSE_DEVICE SumSites(int first_row, int first_column, int m, int n)
      : row(first_row), column(first_column) {
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r)
      counts[r] = first_row + 8 * r < m ? (n - first_column + 4 * V - 1) / (4 * V) : 0;
  }

  EPIFUSE_DEVICE bool active(int u) const { return u / R < counts[u % R]; }
  EPIFUSE_DEVICE Wanted wanted(int u) const { return {u / R, counts[u % R]}; }

  struct Packs {
    Cursor<std::uint32_t> rows;
    int size;

    EPIFUSE_DEVICE char* at(int u) const { return displaced(rows.at(u % R), u / R * 4 * V * size); }
  };

  /// The operand is contiguous along the rows, or has one value for each.
  EPIFUSE_DEVICE Packs cursor(const StepView& step, int size) const {
    const std::uint32_t row_bytes = static_cast<std::uint32_t>(step.outer_stride()) * size;
    char* const first = advanced(step.data(), row, row_bytes);
    return {{advanced(first, column, static_cast<std::uint32_t>(step.inner_stride()) * size), 8 * row_bytes},
            size};
  }

  EPIFUSE_DEVICE void prefetch(const StepView& step, int size) const {
    const Packs packs = cursor(step, size);
    EPIFUSE_UNROLL
    for (int u = 0; u < R * P; ++u) prefetch_line(wanted(u), packs.at(u));
  }

  template <int Size>
  struct Writer {
    const SumSites& sites;
    Packs packs;

    EPIFUSE_DEVICE Writer(const SumSites& of, const StepView& step)
        : sites(of), packs(of.cursor(step, Size)) {}
    EPIFUSE_DEVICE void put(int u, const std::uint32_t* raw) const {
      write_pack<V * Size, true>(sites.wanted(u), packs.at(u), raw);
    }
    EPIFUSE_DEVICE void finish() const {}
  };
};

/// A tile that reads each pack of a streamed operand only when it is needed, having prefetched it. Beside the
/// sums, registers have no room for a whole operand.
template <class Base, class Places>
struct LateReadingTile : Base {
  struct Sites : Places {
    template <int Size>
    struct Reader {
      const Places* places;
      decltype(places->cursor(std::declval<StepView>(), Size)) packs;
      std::uint32_t raw[pack_words(Base::width * Size)];

      EPIFUSE_DEVICE void start(const Places& /*sites*/, const StepView& /*step*/) {}
      EPIFUSE_DEVICE void wait(const Places& sites, const StepView& step) {
        places = &sites;
        packs = sites.cursor(step, Size);
      }
      EPIFUSE_DEVICE const std::uint32_t* get(int u) {
        read_pack<Base::width * Size, true>(places->wanted(u), packs.at(u), raw);
        return raw;
      }
    };
  };
};

template <class Base, int V, int R, int P>
struct BufferedTile : Base {
  using Sites = BufferedSites<SumSites<V, R, P>, V, R, P>;
};

/// The context (core/tile/operations.hpp) of one thread for one band.
template <class Form>
struct SumContext : LoneContext {
  using Real = typename Form::Real;
  static constexpr int V = Form::width;
  static constexpr int R = Form::thread_rows;
  static constexpr int C = Form::thread_columns;
  using Along = detail::Tile<Real, V, R * C / V, Holding::row_a_pack, false, R>;
  using Tile = std::conditional_t<
      Form::across,
      LateReadingTile<detail::Tile<Real, V, C, Holding::row_a_lane>, detail::Sites<V, C, false>>,
      std::conditional_t<Form::shape.buffered, BufferedTile<Along, V, R, C / V>,
                         LateReadingTile<Along, SumSites<V, R, C / V>>>>;
  using Sites = typename Tile::Sites;

  const WarpgroupLayout& layout;
  const Sites& sites;
  const typename Form::Sums& sums;
  /// The wave's own.
  Mailbox& mailbox;
  Real* inbox;
  int column_tile;

  /// Of the thread whose first sum is at (row, column).
  static EPIFUSE_DEVICE Sites sites_at(int row, int column, int m, int n,
                                       [[maybe_unused]] const RowBuffer& buffer) {
    if constexpr (Form::shape.buffered) {
      return {row, column, m, n, buffer};
    } else if constexpr (Form::across) {
      const int count = row < m ? max(min(n - column, C), 0) : 0;
      return {{static_cast<std::uint32_t>(column), static_cast<std::uint32_t>(row) / V, count, 1, 0}};
    } else {
      return {{row, column, m, n}};
    }
  }

  EPIFUSE_DEVICE bool leads() const { return column_tile == 0 && lane_number() % 4 == 0; }

  EPIFUSE_DEVICE void take_product(int u, Real* values) const {
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k)
      values[k] = static_cast<Real>(Form::sum_of(sums, Tile::row_of(u, k), Form::across ? u : u / R * V + k));
  }

  EPIFUSE_DEVICE bool moments(const Real (&v)[Tile::size], bool centred, Real epsilon,
                              RowState<Real> (&rows)[R]) {
    measure_rows<R, Real, true>(
        centred, epsilon,
        [&](const Centring<Real>* centring, Real(&totals)[2 * R], bool first) {
          const auto add = [&](int i, int r) { centring[r].add(v[i], totals + 2 * r, first); };
          // Rows that do not exist harm no other row, so a tile with all its columns needs no branches.
          if (first && (column_tile + 1) * 4 * C <= layout.b.n) {
            Tile::for_each_element(sites, add);
          } else {
            Tile::for_each(sites, add);
          }
          EPIFUSE_UNROLL
          for (int i = 0; i < 2 * R; ++i) {
            totals[i] += exchange(totals[i], 1);
            totals[i] += exchange(totals[i], 2);
          }
          if (layout.mailbox_bytes != 0) add_over_cluster(totals);
          EPIFUSE_UNROLL
          for (int i = 0; i < 2 * R; ++i) totals[i] *= static_cast<Real>(layout.weight);
        },
        // The waves that share rows have the same totals, and so vote alike.
        [](bool again) { return any_in_wave(again); },
        [&](const Centring<Real>* centring) {
          EPIFUSE_UNROLL
          for (int r = 0; r < R; ++r) rows[r] = centring[r].state(epsilon);
        });
    return true;
  }

 private:
  EPIFUSE_DEVICE void add_over_cluster(Real (&totals)[2 * R]) {
    constexpr int list = 8 * 2 * R;
    const int blocks = layout.column_tiles;
    Real* const own = inbox + mailbox.buffer() * blocks * list + lane_number() / 4 * 2 * R;
    mailbox.await_others();
    if (lane_number() == 0) mailbox.expect(blocks * list * static_cast<int>(sizeof(Real)));
    EPIFUSE_ROLLED
    for (int rank = lane_number() % 4; rank < blocks; rank += 4) {
      EPIFUSE_UNROLL
      for (int i = 0; i < 2 * R; ++i) mailbox.send(rank, own + column_tile * list + i, totals[i]);
    }
    mailbox.receive();
    mailbox.next();
    EPIFUSE_UNROLL
    for (int i = 0; i < 2 * R; ++i) totals[i] = 0;
    EPIFUSE_ROLLED
    for (int rank = 0; rank < blocks; ++rank) {
      EPIFUSE_UNROLL
      for (int i = 0; i < 2 * R; ++i) totals[i] += own[rank * list + i];
    }
    wave_barrier();
  }
};

}  // namespace epifuse::detail::hip

#endif
