// Reading an operand that is probably in cache, such as a bias: each distinct element of the tile once.
#pragma once

#include <epifuse/core/tile/sites.hpp>

namespace epifuse::detail {

/// Calls transform(value, u) on the elements, and then visit(u, pack) for the packs.
template <class T, class Tile, class Function, class Visit>
EPIFUSE_FUNCTION void read_cached(const StepView& step, const typename Tile::Sites& sites,
                                  const Function& transform, const Visit& visit) {
  using Real = typename Tile::Real;
  constexpr int V = Tile::width;
  constexpr int bytes = sizeof(T) * V;
  const auto packs = sites.cursor(step, sizeof(T));
  const auto read = [&](int u, Real* w) {
    std::uint32_t raw[pack_words(bytes)];
    read_pack<bytes>(sites.wanted(u), packs.at(u), raw);
    widen_pack<T, V>(raw, w);
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) w[k] = transform(w[k], u);
  };
  const auto broadcast = [&](int u, Real element) {
    const Real value = transform(element, u);
    Real w[V];
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) w[k] = value;
    visit(u, w);
  };
  if constexpr (Tile::holding == Holding::row_a_pack && Tile::rows < Tile::packs) {
    // Such a tile takes only a value for each column.
    EPIFUSE_UNROLL
    for (int first = 0; first < Tile::packs; first += Tile::rows) {
      Real w[V];
      read(first, w);
      EPIFUSE_UNROLL
      for (int u = first; u < first + Tile::rows; ++u) visit(u, w);
    }
  } else if (Tile::across && step.inner_stride() == 0 && sites.is_one_pack(packs, sizeof(T))) {
    // A value for each of consecutive columns.
    EPIFUSE_UNROLL
    for (int first = 0; first < Tile::packs; first += 8) {
      std::uint32_t raw[pack_words(8 * sizeof(T))];
      read_pack<8 * sizeof(T)>(true, displaced(packs.first, first * std::int64_t{sizeof(T)}), raw);
      Real elements[8];
      widen_pack<T, 8>(raw, elements);
      EPIFUSE_UNROLL
      for (int u = 0; u < 8 && first + u < Tile::packs; ++u) broadcast(first + u, elements[u]);
    }
  } else if (V > 1 && step.inner_stride() == 0) {
    Tile::for_each_pack(sites,
                        [&](int u) { broadcast(u, read_element<T, Real>(sites.wanted(u), packs.at(u))); });
  } else if (Tile::holding != Holding::one_row && !Tile::across && packs.step == 0) {
    Real w[V];
    read(0, w);
    Tile::for_each_pack(sites, [&](int u) { visit(u, w); });
  } else {
    Tile::for_each_pack(sites, [&](int u) {
      Real w[V];
      read(u, w);
      visit(u, w);
    });
  }
}

}  // namespace epifuse::detail
