// Hides ops/kokkos_kernels.hpp in the `amd` step. Debian has no Kokkos with HIP, and the HIP kernels of the
// precompiled chains need none, so their tables get empty entries for the Kokkos kernels.
#pragma once

namespace epifuse::detail {

struct DefaultSpace;

template <class Space>
struct KokkosKernel {};

template <class Space, class Chain, class Tile>
KokkosKernel<Space> kokkos_entry() {
  return {};
}

}  // namespace epifuse::detail
