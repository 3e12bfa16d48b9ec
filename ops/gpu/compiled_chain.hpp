// Which GPU kernels are compiled for a chain whose Signature is known. Calls that none of them fits go to the
// interpreting kernels; a chain with a functor cannot, so it also gets Kokkos kernels that take everything.
#pragma once

#include <vector>

#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/backends/hip/row_kernel.hpp>
#include <epifuse/core/tile/static_chain.hpp>
#include <epifuse/ops/gpu/kernel_table.hpp>
#include <epifuse/ops/kokkos_rows.hpp>

namespace epifuse::detail {

/// 16 bytes of the widest type that comes from memory or goes to it.
template <class Signature>
constexpr int natural_width() {
  int widest = 2;
  for (int i = 0; i < Signature::size; ++i) {
    const Slot slot = Signature::slots[i];
    if ((slot.streamed || stores_elements(slot.code.op)) && size_of(slot.code.type) > widest)
      widest = size_of(slot.code.type);
  }
  return 16 / widest;
}

template <class Chain, class Real, int... Width>
void add_other_widths(CompiledChain& table, std::integer_sequence<int, Width...> /*widths*/) {
  constexpr int natural = natural_width<typename Chain::Signature>();
  const auto add = [&]<int V>() {
    if constexpr (V != natural)
      table.kernels.push_back(hip::map_entry < Chain, Tile<Real, V, V<8 ? 4 : 16 / V, true>>());
  };
  (add.template operator()<Width>(), ...);
}

template <class Signature, class Real, bool FullGrid = false, class Functors = NoFunctors>
CompiledChain compile_chain() {
  using Chain = StaticChain<Signature, Functors>;
  [[maybe_unused]] constexpr Orientation along = Orientation::along;
  [[maybe_unused]] constexpr Orientation across = Orientation::across;
  constexpr int V = natural_width<Signature>();
  CompiledChain table{{{Signature::slots, Signature::size}, sizeof(Real) == 8, Chain::words, {}}, {}};
  if constexpr (Signature::has_rows) {
    table.kernels = {hip::row_entry<Chain, Tile<Real, V, 4, true, along>>(),
                     hip::row_entry<Chain, Tile<Real, V, 4, false, along>>(),
                     hip::row_entry<Chain, Tile<Real, V, 4, true, across>>(),
                     hip::row_entry<Chain, Tile<Real, V, 4, false, across>>()};
    table.kokkos = {kokkos_entry<DefaultSpace, Chain, Tile<Real, V, 2, true, along>>()};
    if constexpr (Signature::has_functor) {
      table.kokkos.push_back(kokkos_entry<DefaultSpace, Chain, UniversalTile<Real, along>>());
      table.kokkos.push_back(kokkos_entry<DefaultSpace, Chain, UniversalTile<Real, across>>());
    }
  } else {
    table.kernels = {hip::map_entry<Chain, Tile<Real, V, 2, true>>()};
    if constexpr (Signature::template count<Op::dropout> > 0 || FullGrid)
      table.kernels.push_back(hip::map_entry<Chain, Tile<Real, V, 4, true>>());
    if constexpr (FullGrid) table.kernels.push_back(hip::map_entry<Chain, Tile<Real, V, 1, true>>());  // TEMP
    table.kernels.push_back(hip::map_entry<Chain, Tile<Real, V, 2, false>>());
    if constexpr (FullGrid)
      add_other_widths<Chain, Real>(table, std::integer_sequence<int, 16, 8, 4, 2, 1>{});
    table.kokkos = {kokkos_entry<DefaultSpace, Chain, Tile<Real, V, 2, true>>()};
    if constexpr (Signature::has_functor)
      table.kokkos.push_back(kokkos_entry<DefaultSpace, Chain, UniversalTile<Real, Orientation::none>>());
  }
  return table;
}

}  // namespace epifuse::detail
