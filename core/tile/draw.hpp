// Dropout's keep flags for one tile. They do not depend on the data, so kernels draw them while loads are in
// flight. One Philox call serves four consecutive indices, wherever in the tile those lie.
#pragma once

#include <epifuse/core/dropout.hpp>
#include <epifuse/core/tile/sites.hpp>

namespace epifuse::detail {

EPIFUSE_FUNCTION void set_if_at_least(std::uint32_t word, std::uint32_t least, std::uint32_t bit,
                                      std::uint32_t& flags) {
#if defined(__CUDA_ARCH__)
  // A predicated or is shorter than the select and add that nvcc would make.
  asm("{ .reg .pred p; setp.ge.u32 p, %1, %2; @p or.b32 %0, %0, %3; }"
      : "+r"(flags)
      : "r"(word), "r"(least), "r"(bit));
#else
  if (word >= least) flags |= bit;
#endif
}

template <class Real>
struct Draw {
  DropoutRule<Real> rule;
  DropoutVariant variant;
  std::uint64_t seed;
  std::uint64_t offset;

  /// Sets the flags of 4 N consecutive indices, from a multiple of four, starting at bit `place`.
  template <int N>
  EPIFUSE_FUNCTION void aligned(std::uint64_t index, int place, std::uint32_t& flags) const {
    scalar::PhiloxBlock<std::uint32_t> blocks[N];
    EPIFUSE_UNROLL
    for (int n = 0; n < N; ++n) {
      blocks[n].word[2] = static_cast<std::uint32_t>(index + 4 * n);
      blocks[n].word[3] = static_cast<std::uint32_t>((index + 4 * n) >> 32);
    }
    scalar::draw_words(blocks, variant, seed, offset);
    EPIFUSE_UNROLL
    for (int k = 0; k < 4 * N; ++k)
      set_if_at_least(blocks[k / 4].word[k % 4], rule.least_kept, 1U << (place + k), flags);
  }

  /// The flags of up to 16 consecutive indices.
  EPIFUSE_FUNCTION std::uint32_t run(std::uint64_t index, int length) const {
    const int skipped = static_cast<int>(index % 4);
    std::uint32_t flags = 0;
    EPIFUSE_ROLLED
    for (int done = 0; done < skipped + length; done += 4) aligned<1>(index - skipped + done, done, flags);
    return flags >> skipped & ((1U << length) - 1);
  }
};

/// Bit u V + k is set if element k of pack u is kept.
template <class Tile, class Real>
EPIFUSE_FUNCTION std::uint32_t draw_tile(const StepView& step, const typename Tile::Sites& sites,
                                         const DropoutRule<Real>& rule) {
  constexpr int V = Tile::width;
  constexpr int U = Tile::packs;
  if (!rule.keeps_any) return 0;
  const Draw<Real> draw{rule, static_cast<DropoutVariant>(step.header.mode),
                        static_cast<std::uint64_t>(step.parameter<std::int64_t>(true, 1)),
                        static_cast<std::uint64_t>(step.parameter<std::int64_t>(true, 2))};
  const auto stride = static_cast<std::uint64_t>(step.inner_stride());
  std::uint64_t index[U];
  bool along = stride == 1;
  bool aligned = V % 4 == 0;
  bool stacked = U > 1;
  EPIFUSE_UNROLL
  for (int u = 0; u < U; ++u) {
    index[u] =
        static_cast<std::uint64_t>(step.first_index()) + static_cast<std::uint64_t>(sites.offset(step, u));
    along = along && !sites.wraps(step, u);
    aligned = aligned && index[u] % 4 == 0;
    stacked = stacked && index[u] == index[0] + u && !sites.wraps(step, u);
  }

  std::uint32_t flags = 0;
  if constexpr (V % 4 == 0) {
    // The default variant has this route to itself, where two words of the counter are constants.
    if (Tile::packed ? step.header.whole_blocks != 0
                     : along && aligned && draw.variant == DropoutVariant::offset64) {
      const Draw<Real> usual{rule, DropoutVariant::offset64, draw.seed, draw.offset};
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) {
        const std::uint64_t first =
            Tile::packed ? step.first_index() + sites.line_offset(step, u) + sites.position(u) : index[u];
        if (!Tile::has_rows || sites.active(u)) usual.template aligned<V / 4>(first, u * V, flags);
      }
      return flags;
    }
  }

  // One loop over runs of consecutive indices: the packs, the lanes of stacked packs, or single elements.
  const int runs = along ? U : stacked ? V : U * V;
  EPIFUSE_ROLLED
  for (int run = 0; run < runs; ++run) {
    const int pack = along ? run : run / V;
    const int lane = along ? 0 : run % V;
    std::uint64_t first = 0;
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) {
      if (u != pack) continue;
      first = index[u] + lane * stride;
      if (sites.wraps(step, u) && sites.position(u) + lane > 0) {
        const auto inner = static_cast<std::uint64_t>(step.lines.inner);
        for (auto place = static_cast<std::uint64_t>(sites.position(u) + lane); place >= inner;
             place -= inner) {
          first += static_cast<std::uint64_t>(step.outer_stride()) - inner * stride;
        }
      }
    }
    std::uint32_t drawn = draw.run(first, along ? V : stacked ? U : 1);
    if (!along) {
      std::uint32_t spread = 0;
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) spread |= (drawn >> u & 1U) << (u * V);
      drawn = spread;
    }
    flags |= drawn << (pack * V + lane);
  }
  return flags;
}

}  // namespace epifuse::detail
