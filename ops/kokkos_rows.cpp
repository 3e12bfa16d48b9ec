// The parts of the Kokkos row kernel that do not depend on the chain.
#include <algorithm>
#include <bit>

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {

KokkosRowLayout KokkosRowLayout::of(const Program& program, const TileShape& tile, void* workspace) {
  const Geometry& geometry = program.geometry;
  const bool across = geometry.orientation == Orientation::across;
  const std::int64_t packs = divide_up(geometry.inner, tile.width);
  KokkosRowLayout layout{};
  layout.per_line = Divider::by(across ? packs : divide_up(packs, tile.packs));
  layout.units = geometry.outer / geometry.depth * (across ? packs : 1);
  layout.tiles = across ? divide_up(geometry.depth, tile.packs) : layout.per_line.divisor * geometry.depth;
  // A lane takes a few tiles, which pay for merging the lanes' results. Across the lines, fewer lanes leave
  // more of a wave to neighbouring rows.
  const auto wanted =
      static_cast<std::uint64_t>(std::min<std::int64_t>(divide_up(layout.tiles, 3), across ? 8 : 32));
  layout.lanes = static_cast<int>(std::bit_ceil(wanted));
  layout.columns = geometry.columns();
  layout.column_sums = program.column_sums;
  layout.slots = std::min<std::int64_t>(layout.units, 1 << 24);
  if (program.column_sums > 0) {
    layout.slots =
        std::min({layout.slots, ColumnSums::most_slots(program), std::int64_t{1 << 17} / layout.lanes});
  }
  layout.reduction = program.reduction < 0 ? Op::assign : program.step_array[program.reduction].code.op;
  layout.partials = workspace;
  return layout;
}

std::size_t kokkos_workspace_bytes(const Program& program, const TileShape& tile) {
  if (program.column_sums == 0) return 0;
  return static_cast<std::size_t>(KokkosRowLayout::of(program, tile, nullptr).slots *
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
void finish_column_sums(const Space& space, const Program& program, std::int64_t slots,
                        const void* partials) {
  const int lanes = is_host_space<Space> || slots < 64 ? 1 : 32;
  const int threads = is_host_space<Space> ? 1 : 128 / lanes;
  for (int first = 0; first < program.column_sums; first += ColumnSums::batch) {
    const ColumnSums sums = ColumnSums::of(program, first, slots, partials);
    const auto league =
        static_cast<int>(std::min<std::int64_t>(divide_up(sums.count * sums.columns, threads), 1 << 15));
    Kokkos::parallel_for("epifuse::column_sums",
                         light_weight(Kokkos::TeamPolicy<Space>(space, league, threads, lanes)),
                         KokkosColumnSums{sums});
  }
}

#define EPIFUSE_ROW(Space) \
  template void finish_column_sums(const Space&, const Program&, std::int64_t, const void*);
EPIFUSE_HOST_SPACES(EPIFUSE_ROW)
#if defined(EPIFUSE_GPU_BACKEND)
EPIFUSE_ROW(DefaultSpace)
#endif
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
