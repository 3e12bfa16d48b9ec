// The definition of interpreting_kokkos_kernel, for the few files that instantiate it.
#pragma once

#include <epifuse/core/tile/interpreter.hpp>
#include <epifuse/ops/kokkos_rows.hpp>

namespace epifuse::detail {

template <class Space, class Real>
KokkosKernel<Space> interpreting_kokkos_kernel(Orientation orientation) {
  if (orientation == Orientation::along)
    return kokkos_entry<Space, InterpretedChain, UniversalTile<Real, Holding::one_row>>();
  if (orientation == Orientation::across)
    return kokkos_entry<Space, InterpretedChain, UniversalTile<Real, Holding::row_a_lane>>();
  return kokkos_entry<Space, InterpretedChain, UniversalTile<Real>>();
}

}  // namespace epifuse::detail
