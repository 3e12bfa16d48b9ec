// Which GPU kernels are compiled for a chain whose Signature is known. Calls that none of them fits go to the
// interpreting kernels; a chain with a functor cannot, so it also gets Kokkos kernels that take everything.
#pragma once

#include <vector>

#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/backends/hip/product/fused_kernel.hpp>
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

template <class Signature>
constexpr int count_streams() {
  int streams = 0;
  for (const Slot& slot : Signature::slots) streams += slot.streamed ? 1 : 0;
  return streams;
}

/// The tile for a chain: with dropout, the one whose Philox calls lie as `D` says, if packs are wide enough.
template <class Chain, class Base, Draws D>
using TileFor = std::conditional_t<Chain::template may_hold<Op::dropout> &&
                                       (D == Draws::in_packs ? Base::width : Base::packs) % 4 == 0,
                                   DrawingTile<Base, D>, Base>;

template <class Chain, class... Tiles>
void add_hip_kernels(CompiledChain& table) {
  const auto add = [&]<class Tile>() {
    if constexpr (Tile::has_rows) {
      table.kernels.push_back(hip::row_entry<Chain, Tile>());
    } else {
      table.kernels.push_back(hip::map_entry<Chain, Tile>());
    }
  };
  (add.template operator()<Tiles>(), ...);
}

template <class Chain, class... Tiles>
void add_kokkos_kernels(CompiledChain& table) {
  (table.kokkos.push_back(kokkos_entry<DefaultSpace, Chain, Tiles>()), ...);
}

template <class Chain, class Real, int... Width>
void add_other_widths(CompiledChain& table) {
  const auto add = [&]<int V>() {
    using Packs = Tile<Real, V, (V < 8 ? 4 : 16 / V)>;
    if constexpr (V != natural_width<typename Chain::Signature>())
      add_hip_kernels<Chain, TileFor<Chain, Packs, Draws::in_packs>>(table);
  };
  (add.template operator()<Width>(), ...);
}

template <class Chain, class Real, bool FullGrid>
void add_map_kernels(CompiledChain& table) {
  constexpr int V = natural_width<typename Chain::Signature>();
  constexpr bool drops = Chain::template may_hold<Op::dropout>;
  // Four packs on consecutive lines share the Philox calls of column-major data.
  using Base = Tile<Real, V, drops ? 4 : 2>;
  using Packs = TileFor<Chain, Base, Draws::in_packs>;
  // Dropout on 16-bit data is bound by arithmetic. A larger tile spreads a thread's fixed work, if it needs
  // no flags and holds one stream.
  if constexpr (drops && V == 8 && sizeof(Real) == 4 && count_streams<typename Chain::Signature>() == 1 &&
                !Chain::template may_hold<Op::store_mask> && !Chain::template may_hold<Op::condition>) {
    add_hip_kernels<Chain, DrawingTile<Tile<Real, V, 6>, Draws::in_packs>>(table);
  } else {
    add_hip_kernels<Chain, Packs>(table);
  }
  add_kokkos_kernels<Chain, Packs>(table);
  if constexpr (drops && V % 4 == 0) {
    add_hip_kernels<Chain, DrawingTile<Base, Draws::across_packs>>(table);
    add_kokkos_kernels<Chain, DrawingTile<Base, Draws::across_packs>>(table);
  }
  add_hip_kernels<Chain, Tile<Real, 1, 4 * V>>(table);
  if constexpr (FullGrid) add_other_widths<Chain, Real, 16, 8, 4, 2>(table);
  if constexpr (Chain::Signature::has_functor) add_kokkos_kernels<Chain, UniversalTile<Real>>(table);
}

/// The tiles of a chain with rows, whose packs along the lines have V elements.
template <class Chain, class Real, int V>
struct RowTiles {
  static constexpr int elements = 128 / sizeof(Real);
  /// An mx block is a short row, and splits the last axis, which leaves a bias nested.
  static constexpr bool blocks = Chain::template may_hold<Op::block_scale>;
  using Short = TileFor<Chain, Tile<Real, V, 4, Holding::row_a_pack, blocks>, Draws::in_packs>;
  using Along = TileFor<Chain, Tile<Real, V, 4, Holding::one_row, blocks>, Draws::in_packs>;
  /// Across the lines each lane costs a reduction, so packs are at most four wide.
  using PlainAcross = Tile<Real, (V < 4 ? V : 4), 8, Holding::row_a_lane, blocks>;
  using Across = TileFor<Chain, PlainAcross, Draws::across_packs>;
  template <Staging S>
  using Staged = hip::StagedTile<Real, elements, S>;
  template <Holding H>
  using Singles = Tile<Real, 1, elements, H>;
};

template <class Chain, class Real>
void add_row_kernels(CompiledChain& table) {
  using Tiles = RowTiles<Chain, Real, natural_width<typename Chain::Signature>()>;
  add_hip_kernels<Chain, typename Tiles::Short, typename Tiles::Along, typename Tiles::Across>(table);
  if constexpr (!Tiles::blocks) {
    add_hip_kernels<Chain, typename Tiles::template Staged<Staging::long_rows>,
                    typename Tiles::template Staged<Staging::any_rows>>(table);
  }
  add_hip_kernels<Chain, typename Tiles::template Singles<Holding::one_row>,
                  typename Tiles::template Singles<Holding::row_a_lane>>(table);
  add_kokkos_kernels<Chain, RereadTile<typename Tiles::Along>, RereadTile<typename Tiles::PlainAcross>>(
      table);
  if constexpr (Chain::Signature::has_functor)
    add_kokkos_kernels<Chain, UniversalTile<Real, Holding::one_row>,
                       UniversalTile<Real, Holding::row_a_lane>>(table);
}

template <class Signature, class Real, bool FullGrid = false, class Functors = NoFunctors>
CompiledChain compile_chain() {
  using Chain = StaticChain<Signature, Functors>;
  CompiledChain table{{{Signature::slots, Signature::size}, sizeof(Real) == 8, Chain::words, {}}, {}};
  if constexpr (Signature::has_rows) {
    add_row_kernels<Chain, Real>(table);
  } else {
    add_map_kernels<Chain, Real, FullGrid>(table);
  }
  return table;
}

/// The kernels that multiply factors of types A and B, and then run `Stages`. There are none for mx blocks,
/// which are not the product's rows.
template <class A, class B, class Stages, class Real, class Functors = NoFunctors>
CompiledChain compile_fused() {
  using Whole = decltype(Signature<Slot{{Op::assign, Input::product}}>{} + Stages{});
  using Chain = StaticChain<Whole, Functors>;
  using Tiles = RowTiles<Chain, Real, sizeof(Real) == 8 ? 2 : natural_width<Whole>()>;
  CompiledChain table{{{Whole::slots, Whole::size}, sizeof(Real) == 8, Chain::words, {}}, {}};
  if constexpr (!Tiles::blocks) {
    table.kernels =
        hip::fused_entries<A, B, Chain, typename Tiles::Short, typename Tiles::Along, typename Tiles::Across,
                           typename Tiles::template Staged<Staging::any_rows>,
                           typename Tiles::template Singles<Holding::one_row>,
                           typename Tiles::template Singles<Holding::row_a_lane>>();
  }
  return table;
}

}  // namespace epifuse::detail
