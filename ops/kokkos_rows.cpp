// The parts of the Kokkos row kernel that do not depend on the chain.
#include <algorithm>
#include <bit>

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {

KokkosRowLayout KokkosRowLayout::of(const Program& program, const TileShape& tile, bool on_host,
                                    void* workspace) {
  // Across the lines, fewer lanes leave more of a wave to neighbouring rows.
  const int most_lanes = on_host ? 1 : tile.holding == Holding::row_a_lane ? 4 : 32;
  KokkosRowLayout layout{};
  layout.tiling = RowTiling::of(program, tile, most_lanes);
  layout.lanes = static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::min<std::int64_t>(layout.tiling.tiles, most_lanes))));
  layout.column_sums = program.column_sums;
  layout.slots = std::min<std::int64_t>(layout.tiling.units, 1 << 24);
  if (program.column_sums > 0) {
    const std::int64_t threads = on_host ? 1 << 12 : 1 << 17;
    layout.slots = std::min({layout.slots, ColumnSums::most_slots(program), threads / layout.lanes});
  }
  layout.reduction = program.reduction < 0 ? Op::assign : program.step_array[program.reduction].code.op;
  if (layout.reduction == Op::moments) {
    const Step& step = program.step_array[program.reduction];
    layout.centred = static_cast<RowMode>(step.mode) == RowMode::centred;
    layout.epsilon = program.wide ? step.parameters[0].get<double>() : step.parameters[0].get<float>();
  }
  layout.partials = workspace;
  return layout;
}

std::size_t kokkos_workspace_bytes(const Program& program, const TileShape& tile, bool on_host) {
  if (program.column_sums == 0) return 0;
  return static_cast<std::size_t>(KokkosRowLayout::of(program, tile, on_host, nullptr).slots *
                                  ColumnSums::slot_bytes(program));
}

/// A thread takes a column, and its lanes the slots.
struct KokkosColumnSums {
  ColumnSums sums;

  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& member) const {
    const std::int64_t threads = std::int64_t{member.league_size()} * member.team_size();
    std::int64_t index = std::int64_t{member.league_rank()} * member.team_size() + member.team_rank();
    for (; index < sums.count * sums.columns; index += threads) {
      double total = 0;
      Kokkos::parallel_reduce(
          Kokkos::ThreadVectorRange(member, sums.slots),
          [&](std::int64_t slot, double& sum) { sum += sums.partial(slot, index); }, total);
      Kokkos::single(Kokkos::PerThread(member), [&] { sums.finish(index, total); });
    }
  }
};

template <class Space>
void add_partial_rows(const Space& space, const ColumnSums& sums) {
  const int lanes = is_host_space<Space> || sums.slots < 64 ? 1 : 32;
  const int threads = is_host_space<Space> ? 1 : 128 / lanes;
  const auto league =
      static_cast<int>(std::min<std::int64_t>(divide_up(sums.count * sums.columns, threads), 1 << 15));
  Kokkos::parallel_for("epifuse::column_sums",
                       light_weight(Kokkos::TeamPolicy<Space>(space, league, threads, lanes)),
                       KokkosColumnSums{sums});
}

template <class Space>
void finish_column_sums(const Space& space, const Program& program, std::int64_t slots,
                        const void* partials) {
  for (int first = 0; first < program.column_sums; first += ColumnSums::batch)
    add_partial_rows(space, ColumnSums::of(program, first, slots, partials));
}

#define EPIFUSE_ROW(Space)                                         \
  template void add_partial_rows(const Space&, const ColumnSums&); \
  template void finish_column_sums(const Space&, const Program&, std::int64_t, const void*);
EPIFUSE_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
