// Dropout's keep flags for one tile. One Philox call serves four consecutive indices, wherever in the tile
// those lie.
#pragma once

#include <epifuse/core/dropout.hpp>
#include <epifuse/core/tile/sites.hpp>

namespace epifuse::detail {

EPIFUSE_FUNCTION void set_bit_if(bool condition, int bit, std::uint32_t& flags) {
#if defined(__CUDA_ARCH__)
  // nvcc would keep the conditions in a register each until the flags are used.
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
               : "+r"(flags)
               : "r"(std::uint32_t{condition}), "r"(1U << bit));
#else
  flags |= condition ? 1U << bit : 0U;
#endif
}

struct Draw {
  std::uint32_t least_kept;
  bool keeps_any;
  DropoutVariant variant;
  std::uint64_t seed;
  std::uint64_t offset;

  /// Calls visit(k, kept) for 4 N consecutive indices from a multiple of four.
  template <int N, class Visit>
  EPIFUSE_FUNCTION void aligned(std::uint64_t index, const Visit& visit) const {
    scalar::PhiloxBlock<std::uint32_t> blocks[N];
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) {
      blocks[n].word[2] = static_cast<std::uint32_t>(index + 4 * n);
      blocks[n].word[3] = static_cast<std::uint32_t>((index + 4 * n) >> 32);
    }
    scalar::draw_words(blocks, variant, seed, offset);
    EPIFUSE_UNROLL
    for (int k = 0; k < 4 * N; ++k) visit(k, blocks[k / 4].word[k % 4] >= least_kept && keeps_any);
  }

  /// The flags of 1 to 32 consecutive indices, from N calls at a time.
  template <int N>
  EPIFUSE_FUNCTION std::uint32_t run(std::uint64_t index, int length) const {
    const int skipped = static_cast<int>(index % 4);
    std::uint64_t flags = 0;
    EPIFUSE_ROLLED
    for (int done = 0; done < skipped + length; done += 4 * N) {
      std::uint32_t some = 0;
      aligned<N>(index - skipped + done, [&](int k, bool kept) { set_bit_if(kept, k, some); });
      flags |= std::uint64_t{some} << done;
    }
    return static_cast<std::uint32_t>(flags >> skipped) & ~0U >> (32 - length);
  }

  /// The default variant, for which two words of the counter are constants.
  EPIFUSE_FUNCTION Draw as_offset64() const {
    return {least_kept, keeps_any, DropoutVariant::offset64, seed, offset};
  }

  /// A run of about U indices, which from any start take U / 4 + 1 calls.
  template <int U>
  EPIFUSE_FUNCTION std::uint32_t long_run(std::uint64_t index, int length) const {
    constexpr int calls = U == 16 ? 5 : 3;
    return variant == DropoutVariant::offset64 ? as_offset64().run<calls>(index, length)
                                               : run<1>(index, length);
  }
};

/// The logical indices of a tile: element k of pack u has first + u step + k stride.
struct TileIndices {
  std::uint64_t first;
  std::uint64_t step;
  std::uint64_t stride;
};

/// Bit u V + k is set if element k of pack u is kept. One loop serves runs of consecutive indices that are
/// packs, lanes or single elements.
template <int V, int U>
EPIFUSE_FUNCTION std::uint32_t draw_flags(const Draw& draw, const TileIndices& indices, int count) {
  const bool by_pack = V > 1 && indices.stride == 1;
  const bool by_lane = !by_pack && indices.step == 1 && count > 0;
  if constexpr (V == 1) {
    if (by_lane) return draw.long_run<U>(indices.first, count);
  }
  const int runs = by_pack ? count : by_lane ? V : count * V;
  std::uint32_t flags = 0;
  EPIFUSE_ROLLED
  for (int run = 0; run < runs; ++run) {
    const int pack = by_pack ? run : run / V;
    const int lane = by_pack ? 0 : run % V;
    std::uint32_t drawn =
        draw.run<1>(indices.first + pack * indices.step + lane * indices.stride, by_pack   ? V
                                                                                 : by_lane ? count
                                                                                           : 1);
    if (V > 1 && by_lane) {
      std::uint32_t spread = 0;
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) spread |= (drawn >> u & 1U) << (u * V);
      drawn = spread;
    }
    flags |= drawn << (pack * V + lane);
  }
  return flags;
}

/// Calls visit(element, kept) for each element that exists, and maybe for others.
template <class Tile, class Context, class Visit>
EPIFUSE_FUNCTION void draw_tile(const Draw& draw, const StepView& step, const typename Tile::Sites& sites,
                                const Context& context, const Visit& visit) {
  constexpr int V = Tile::width;
  constexpr int U = Tile::packs;
  constexpr Draws known = Tile::shape.draws;
  const Walk walk = sites.walk(step);
  const TileIndices indices{
      static_cast<std::uint64_t>(step.first_index()) + static_cast<std::uint64_t>(walk.first),
      static_cast<std::uint64_t>(walk.step), static_cast<std::uint64_t>(step.inner_stride())};

  // The default variant has two unrolled routes.
  [[maybe_unused]] const bool usual = draw.variant == DropoutVariant::offset64;
  [[maybe_unused]] const Draw unrolled = draw.as_offset64();
  if constexpr (V % 4 == 0 && !Tile::across && known != Draws::across_packs) {
    if (known == Draws::in_packs ||
        (usual && indices.stride == 1 && (indices.first | indices.step) % 4 == 0)) {
      return Tile::for_each_pack(sites, [&](int u) {
        unrolled.aligned<V / 4>(indices.first + u * indices.step,
                                [&](int k, bool kept) { visit(u * V + k, kept); });
      });
    }
  }
  if constexpr (V > 1 && U % 4 == 0 && (Tile::across || !Tile::has_rows) && known != Draws::in_packs) {
    if (known == Draws::across_packs ||
        (usual && indices.step == 1 && (indices.first | indices.stride) % 4 == 0)) {
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) {
        unrolled.aligned<U / 4>(indices.first + k * indices.stride,
                                [&](int u, bool kept) { visit(u * V + k, kept); });
      }
      return;
    }
  }
  if constexpr (known == Draws::anywhere) {
    static_assert(Tile::size <= 32, "a tile's flags fill one word");
    std::uint32_t flags = 0;
    if (!context.template draw_together<Tile>(draw, indices, flags))
      flags = draw_flags<V, U>(draw, indices, sites.count);
    Tile::for_each_element(sites, [&](int i, int /*row*/) { visit(i, (flags >> i & 1U) != 0); });
  }
}

}  // namespace epifuse::detail
