// Every element-wise pipeline as one Kokkos kernel, whose work item moves a few whole packs.
#pragma once

#include <cstring>

#include <epifuse/core/tile/map.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {

/// A kernel's own copy of the call.
template <class Chain>
struct ChainArguments {
  Descriptor<Chain::words> descriptor;
  typename Chain::Functors functors;

  explicit ChainArguments(const KokkosCall& call) : functors(functors_of(call)) {
    std::memcpy(&descriptor, &call.descriptor, sizeof(descriptor));
  }

 private:
  static typename Chain::Functors functors_of([[maybe_unused]] const KokkosCall& call) {
    if constexpr (std::is_empty_v<typename Chain::Functors>) {
      return {};
    } else {
      return *static_cast<const typename Chain::Functors*>(call.functors);
    }
  }
};

template <class Chain, class Tile>
struct KokkosMap {
  using Index = typename Tile::Index;
  ChainArguments<Chain> chain;
  MapLayout layout;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index item) const {
    LoneContext context;
    Chain::template run<Tile>(chain.descriptor, chain.functors, layout.sites<Tile>(item), context);
  }

  template <class Space>
  static void launch(const Space& space, const KokkosCall& call) {
    const KokkosMap kernel{
        ChainArguments<Chain>(call),
        MapLayout::of(call.program, Tile::shape, is_host_space<Space> ? 1 : MapLayout::weave)};
    const Kokkos::RangePolicy<Space, Kokkos::IndexType<Index>> items(space, 0,
                                                                     static_cast<Index>(kernel.layout.items));
    Kokkos::parallel_for(call.label, light_weight(items), kernel);
  }
};

}  // namespace epifuse::detail
