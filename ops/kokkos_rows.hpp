// Every pipeline with rows as one Kokkos kernel.
//
// A thread of a team takes a unit (core/tile/rows.hpp), and its vector lanes take the unit's tiles. It runs
// the chain up to the row's reduction under parallel_reduce, then whole under parallel_for, when the row is
// in cache. For column sums each thread goes on to further units, adding to a partial row of its own; their
// number depends on the shape alone.
#pragma once

#include <epifuse/ops/kokkos_map.hpp>
#include <epifuse/ops/team.hpp>

namespace epifuse::detail {

inline constexpr int team_threads = 128;

#if defined(EPIFUSE_BACKEND_HIP)
/// Without bounds, HIP leaves a thread only the registers of a block of 1024.
using TeamBounds = Kokkos::LaunchBounds<team_threads, 1>;
#else
using TeamBounds = Kokkos::LaunchBounds<>;
#endif

/// What a unit's reduction gives each tile: by the Op, the rows' states, or two averages or a largest
/// magnitude a row.
template <class Tile>
struct RowResults {
  RowState<typename Tile::Real> states[Tile::rows];
  typename Tile::Real values[2 * Tile::rows] = {};
};

/// The first pass: records one tile's share of the reduction.
template <class Tile>
struct MeasuringContext : LoneContext {
  using Real = typename Tile::Real;
  const typename Tile::Sites& sites;
  const Centring<Real>* centring;
  Real* share;

  static KOKKOS_FUNCTION bool writes() { return false; }
  static KOKKOS_FUNCTION bool leads() { return false; }
  static KOKKOS_FUNCTION void add_columns(int /*sum*/, int /*u*/, const Real* /*values*/) {}

  KOKKOS_FORCEINLINE_FUNCTION bool moments(const Real (&v)[Tile::size], bool /*centred*/, Real /*epsilon*/,
                                           RowState<Real>* /*rows*/) const {
    Tile::for_each(sites, [&](int i, int row) { centring[row].add(v[i], share + 2 * row); });
    return false;
  }

  KOKKOS_FUNCTION bool averages(const Real* sums) const {
    for (int i = 0; i < 2 * Tile::rows; ++i) share[i] = sums[i];
    return false;
  }

  KOKKOS_FUNCTION bool largest(const Real* values) const {
    for (int r = 0; r < Tile::rows; ++r) share[r] = values[r];
    return false;
  }
};

/// The second pass: hands a tile its rows' results.
template <class Tile>
struct ApplyingContext : LoneContext {
  using Real = typename Tile::Real;
  const RowTiling& tiling;
  const RowResults<Tile>& results;
  typename Tile::Index tile;
  bool first_unit;
  /// This thread's partial rows.
  Real* partials;

  KOKKOS_FUNCTION bool leads() const { return tile == 0; }

  KOKKOS_FORCEINLINE_FUNCTION void add_columns(int sum, int u, const Real* values) const {
    const TileColumns columns = tiling.columns_of<Tile>(tile);
    constexpr int width = Tile::across ? 1 : Tile::width;
    char* const address =
        reinterpret_cast<char*>(partials + sum * tiling.columns + columns.first + u * columns.step);
    std::uint32_t raw[pack_words(width * sizeof(Real))];
    Real totals[width];
    read_pack<width * sizeof(Real)>(!first_unit, address, raw);
    widen_pack<Real, width>(raw, totals);
    for (int k = 0; k < width; ++k) totals[k] += values[k];
    narrow_pack<Real, width>(totals, raw);
    write_pack<width * sizeof(Real)>(true, address, raw);
  }

  KOKKOS_FUNCTION bool moments(const Real* /*v*/, bool /*centred*/, Real /*epsilon*/,
                               RowState<Real>* rows) const {
    for (int r = 0; r < Tile::rows; ++r) rows[r] = results.states[r];
    return true;
  }

  KOKKOS_FUNCTION bool averages(Real* sums) const {
    for (int i = 0; i < 2 * Tile::rows; ++i) sums[i] = results.values[i];
    return true;
  }

  KOKKOS_FUNCTION bool largest(Real* values) const {
    for (int r = 0; r < Tile::rows; ++r) values[r] = results.values[r];
    return true;
  }
};

template <class Chain, class Tile>
struct KokkosRows {
  using Real = typename Tile::Real;
  using Index = typename Tile::Index;
  using Sites = typename Tile::Sites;
  static constexpr int R = Tile::rows;
  ChainArguments<Chain> chain;
  KokkosRowLayout layout;

  template <class Range>
  KOKKOS_FORCEINLINE_FUNCTION RowResults<Tile> reduce(const Range& tiles, Index unit) const {
    RowResults<Tile> results;
    if (layout.reduction == Op::assign) return results;
    const bool largest = Chain::template may_hold<Op::block_scale> && layout.reduction == Op::block_scale;
    const bool moments = Chain::template may_hold<Op::moments> && layout.reduction == Op::moments;
    const auto epsilon = static_cast<Real>(layout.epsilon);
    measure_rows<R, Real, false>(
        layout.centred, epsilon,
        [&](const Centring<Real>* centring, Real* averages, bool /*first*/) {
          reduce_pieces<2 * R>(
              tiles, largest, largest ? 1 : layout.tiling.weight, averages, [&](Index tile, Real* share) {
                const Sites sites{layout.tiling.sites<Tile>(chain.descriptor.lines, unit, tile)};
                MeasuringContext<Tile> context{{}, sites, centring, share};
                Chain::template run<Tile>(chain.descriptor, chain.functors, sites, context);
              });
          for (int i = 0; i < 2 * R; ++i) results.values[i] = averages[i];
        },
        [&](bool again) { return moments && again; },
        [&](const Centring<Real>* centring) {
          for (int r = 0; r < R; ++r) results.states[r] = centring[r].state(epsilon);
        });
    return results;
  }

  template <class Member>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Member& member) const {
    const RowTiling& tiling = layout.tiling;
    const auto slots = static_cast<Index>(layout.slots);
    const Index slot = static_cast<Index>(member.league_rank()) * member.team_size() + member.team_rank();
    if (slot >= slots) return;
    Real* const partials =
        static_cast<Real*>(layout.partials) + std::int64_t{slot} * layout.column_sums * tiling.columns;
    const auto tiles = Kokkos::ThreadVectorRange(member, static_cast<Index>(tiling.tiles));
    for (Index unit = slot; unit < static_cast<Index>(tiling.units); unit += slots) {
      const RowResults<Tile> results = reduce(tiles, unit);
      Kokkos::parallel_for(tiles, [&](Index tile) {
        ApplyingContext<Tile> context{{}, tiling, results, tile, unit == slot, partials};
        Chain::template run<Tile>(chain.descriptor, chain.functors,
                                  Sites{tiling.sites<Tile>(chain.descriptor.lines, unit, tile)}, context);
      });
    }
  }

  template <class Space>
  static void launch(const Space& space, const KokkosCall& call) {
    const KokkosRows kernel{
        ChainArguments<Chain>(call),
        KokkosRowLayout::of(call.program, Tile::shape, is_host_space<Space>, call.workspace)};
    const int lanes = kernel.layout.lanes;
    const int threads = is_host_space<Space> ? 1 : team_threads / lanes;
    const Kokkos::TeamPolicy<Space, TeamBounds> teams(
        space, static_cast<int>(divide_up(kernel.layout.slots, threads)), threads, lanes);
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
