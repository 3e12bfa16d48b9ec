// Every pipeline with rows as one Kokkos kernel.
//
// A thread of a team takes a row (or, across the lines, a pack of rows), and its vector lanes take the row's
// tiles. It runs the chain twice: up to the row's reduction under parallel_reduce, then whole under
// parallel_for, when the row is in cache. For column sums each thread goes on to further rows, adding to a
// partial row of its own; their number depends on the shape alone.
#pragma once

#include <epifuse/ops/kokkos_map.hpp>
#include <epifuse/ops/team.hpp>

namespace epifuse::detail {

/// What tiles know of N rows. Two sums, or a largest magnitude, use the fields of the moments.
template <int N>
struct RowSummary {
  Moments rows[N];
};

template <class Chain, int N>
struct MergeRows {
  using Value = RowSummary<N>;
  Op reduction;

  KOKKOS_FUNCTION Value operator()(Value a, const Value& b) const {
    for (int r = 0; r < N; ++r) {
      Moments& row = a.rows[r];
      if (Chain::template may_hold<Op::moments> && reduction == Op::moments) row = merge(row, b.rows[r]);
      if (Chain::template may_hold<Op::project> && reduction == Op::project) row = add_sums(row, b.rows[r]);
      if (Chain::template may_hold<Op::block_scale> && reduction == Op::block_scale)
        row.mean = larger(row.mean, b.rows[r].mean);
    }
    return a;
  }
};

/// The first pass: records what one tile adds to its rows.
template <class Tile>
struct MeasuringContext {
  using Real = typename Tile::Real;
  const typename Tile::Sites& sites;
  RowSummary<Tile::rows> summary = {};

  static KOKKOS_FUNCTION bool writes() { return false; }
  static KOKKOS_FUNCTION bool leads() { return false; }
  static KOKKOS_FUNCTION void add_columns(int /*sum*/, int /*u*/, const Real* /*values*/) {}

  KOKKOS_FORCEINLINE_FUNCTION bool moments(const Real (&v)[Tile::size], bool centred, Real /*epsilon*/,
                                           RowState<Real>* /*rows*/) {
    MomentSums sums[Tile::rows];
    for (int r = 0; r < Tile::rows; ++r) sums[r].pivot = centred ? v[r] : 0;
    Tile::for_each(sites, [&](int i, int row) { sums[row].add(v[i]); });
    for (int r = 0; r < Tile::rows; ++r) summary.rows[r] = sums[r].moments(centred);
    return false;
  }

  KOKKOS_FUNCTION bool averages(const Real* sums) {
    for (int r = 0; r < Tile::rows; ++r) summary.rows[r] = {0, sums[2 * r], sums[2 * r + 1]};
    return false;
  }

  KOKKOS_FUNCTION bool largest(const Real* values) {
    for (int r = 0; r < Tile::rows; ++r) summary.rows[r].mean = values[r];
    return false;
  }
};

/// The second pass: hands a tile its rows' totals.
template <class Tile>
struct ApplyingContext {
  using Real = typename Tile::Real;
  const typename Tile::Sites& sites;
  const RowSummary<Tile::rows>& total;
  std::int64_t columns;
  bool first_tile;
  bool first_unit;
  /// This thread's partial rows, and each pack's first column in them.
  Real* partials;
  std::int64_t column[Tile::packs];

  static KOKKOS_FUNCTION bool writes() { return true; }
  KOKKOS_FUNCTION bool leads() const { return first_tile; }

  KOKKOS_FORCEINLINE_FUNCTION void add_columns(int sum, int u, const Real* values) const {
    Real* const first = partials + sum * columns + column[u];
    for (int k = 0; k < (Tile::across ? 1 : Tile::width); ++k) {
      if (sites.valid(u, k)) first[k] = first_unit ? values[k] : first[k] + values[k];
    }
  }

  KOKKOS_FUNCTION bool moments(const Real* /*v*/, bool /*centred*/, Real epsilon,
                               RowState<Real>* rows) const {
    for (int r = 0; r < Tile::rows; ++r) rows[r] = RowState<Real>::from(total.rows[r], epsilon);
    return true;
  }

  KOKKOS_FUNCTION bool averages(Real* sums) const {
    for (int r = 0; r < Tile::rows; ++r) averages_of(total.rows[r], columns, sums + 2 * r);
    return true;
  }

  KOKKOS_FUNCTION bool largest(Real* values) const {
    for (int r = 0; r < Tile::rows; ++r) values[r] = static_cast<Real>(total.rows[r].mean);
    return true;
  }
};

template <class Chain, class Tile>
struct KokkosRows {
  using Real = typename Tile::Real;
  using Sites = typename Tile::Sites;
  using Summary = RowSummary<Tile::rows>;
  ChainArguments<Chain> chain;
  KokkosRowLayout layout;

  KOKKOS_FORCEINLINE_FUNCTION Sites sites_of(std::int64_t unit, std::int64_t tile,
                                             std::int64_t (&column)[Tile::packs]) const {
    using Index = typename Sites::Index;
    const Lines& lines = chain.descriptor.lines;
    const auto split = static_cast<Index>(Tile::across ? unit : tile);
    const auto per_line = static_cast<Index>(layout.per_line.divisor);
    const Index whole = layout.per_line.divide(split);
    const Index rest = split - whole * per_line;
    Sites sites;
    for (int u = 0; u < Tile::packs; ++u) {
      if constexpr (Tile::across) {
        column[u] = tile * Tile::packs + u;
        sites.place(u, static_cast<Index>(whole * lines.depth + column[u]), rest, column[u] < lines.depth, 0,
                    lines);
      } else {
        sites.place(u, static_cast<Index>(unit * lines.depth + whole), rest + u * per_line, true, 0, lines);
        column[u] = whole * lines.inner + sites.position(u);
      }
    }
    return sites;
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Member& member) const {
    const std::int64_t slot = std::int64_t{member.league_rank()} * member.team_size() + member.team_rank();
    if (slot >= layout.slots) return;
    Real* const partials = static_cast<Real*>(layout.partials) + slot * layout.column_sums * layout.columns;
    for (std::int64_t unit = slot; unit < layout.units; unit += layout.slots) {
      reduce_then_apply(
          Kokkos::ThreadVectorRange(member, layout.tiles), MergeRows<Chain, Tile::rows>{layout.reduction},
          [&](std::int64_t tile) {
            std::int64_t column[Tile::packs];
            const Sites sites = sites_of(unit, tile, column);
            MeasuringContext<Tile> context{sites};
            if (layout.reduction != Op::assign)
              Chain::template run<Tile>(chain.descriptor, chain.functors, sites, context);
            return context.summary;
          },
          [&](std::int64_t tile, const Summary& total) {
            Sites sites;
            ApplyingContext<Tile> context{sites,    total, layout.columns, tile == 0, unit == slot,
                                          partials, {}};
            sites = sites_of(unit, tile, context.column);
            Chain::template run<Tile>(chain.descriptor, chain.functors, sites, context);
          });
    }
  }

  template <class Space>
  static void launch(const Space& space, const KokkosCall& call) {
    const KokkosRows kernel{ChainArguments<Chain>(call),
                            KokkosRowLayout::of(call.program, Tile::shape, call.workspace)};
    const int lanes = is_host_space<Space> ? 1 : kernel.layout.lanes;
    const int threads = is_host_space<Space> ? 1 : 128 / lanes;
    const Kokkos::TeamPolicy<Space> teams(space, static_cast<int>(divide_up(kernel.layout.slots, threads)),
                                          threads, lanes);
    Kokkos::parallel_for(call.label, light_weight(teams), kernel);
    if (call.program.column_sums > 0)
      finish_column_sums(space, call.program, kernel.layout.slots, call.workspace);
  }
};

/// The table entry of a chain's kernel for one tile.
template <class Space, class Chain, class Tile>
KokkosKernel<Space> kokkos_entry() {
  using Kernel = std::conditional_t<Tile::has_rows, KokkosRows<Chain, Tile>, KokkosMap<Chain, Tile>>;
  return {Tile::shape, &Kernel::template launch<Space>};
}

}  // namespace epifuse::detail
