// The Kokkos kernels, as the code that chooses a path sees them.
#pragma once

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/core/tile/rows.hpp>
#include <epifuse/ops/kokkos_compat.hpp>

namespace epifuse::detail {

/// What a Kokkos kernel is launched with.
struct KokkosCall {
  const std::string& label;
  const Program& program;
  const FullDescriptor& descriptor;
  /// The chain's Functors, or null if it has none.
  const void* functors;
  void* workspace;
};

template <class Space>
struct KokkosKernel {
  TileShape tile;
  void (*launch)(const Space&, const KokkosCall&);
};

/// The kernel that interprets any program of this arithmetic type and orientation.
template <class Space, class Real>
KokkosKernel<Space> interpreting_kokkos_kernel(Orientation orientation);

template <class Space>
KokkosKernel<Space> interpreting_kokkos_kernel(const Program& program) {
  const Orientation orientation = program.geometry.orientation;
  return program.wide ? interpreting_kokkos_kernel<Space, double>(orientation)
                      : interpreting_kokkos_kernel<Space, float>(orientation);
}

/// How kokkos_rows.hpp deals out a program.
struct KokkosRowLayout {
  RowTiling tiling;
  /// Threads in all. Thread t takes units t, t + slots, ...
  std::int64_t slots;
  /// The vector lanes that share a unit's tiles.
  int lanes;
  int column_sums;
  /// The Op that reduces a row, or `assign` if none does; and what `moments` needs.
  Op reduction;
  bool centred;
  double epsilon;
  void* partials;

  static KokkosRowLayout of(const Program& program, const TileShape& tile, bool on_host, void* workspace);
};

std::size_t kokkos_workspace_bytes(const Program& program, const TileShape& tile, bool on_host);

template <class Space>
void add_partial_rows(const Space& space, const ColumnSums& sums);

/// Adds up the partial rows that a row kernel left, and writes the program's column sums.
template <class Space>
void finish_column_sums(const Space& space, const Program& program, std::int64_t slots, const void* partials);

}  // namespace epifuse::detail

/// Expands X(Space) once for each host execution space that the library serves.
#if defined(KOKKOS_ENABLE_SERIAL) && \
    (defined(KOKKOS_ENABLE_OPENMP) || defined(KOKKOS_ENABLE_THREADS) || defined(KOKKOS_ENABLE_HPX))
#define EPIFUSE_HOST_SPACES(X) X(Kokkos::DefaultHostExecutionSpace) X(Kokkos::Serial)
#else
#define EPIFUSE_HOST_SPACES(X) X(Kokkos::DefaultHostExecutionSpace)
#endif

/// The same for all the spaces that it serves.
#if defined(EPIFUSE_GPU_BACKEND)
#define EPIFUSE_SPACES(X) EPIFUSE_HOST_SPACES(X) X(DefaultSpace)
#else
#define EPIFUSE_SPACES(X) EPIFUSE_HOST_SPACES(X)
#endif
