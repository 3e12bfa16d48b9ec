// A block of a matrix product, one register tile at a time. Each element has one accumulator and takes its
// terms in order, so its bits depend neither on the tile's shape nor on which factor supplies the vectors.
#include <epifuse/backends/cpu/targets.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <epifuse/backends/cpu/block_product.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/products.cpp"
#include <hwy/foreach_target.h>

#include <epifuse/backends/cpu/products-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

using namespace loops;

template <class Real>
constexpr int strip = tile_vectors * lanes<Real>;

/// Prefetches that a tile issues between its sums. So many at once would stall the core.
struct Fetches {
  static constexpr int least = 32;
  int count = 0;
  std::uintptr_t lines[block_depth];
};

/// The arithmetic of a tile, on vectors of Real.
template <class Real, bool Paired>
struct Arithmetic {
  static HWY_INLINE auto add(Vector<Real> a, Vector<Real> b) { return hn::Add(a, b); }
  static HWY_INLINE auto multiply_add(Vector<Real> a, Vector<Real> b, Vector<Real> sum) {
    return hn::MulAdd(a, b, sum);
  }
};

/// The vectors only carry the bits: pairs of s16 in the factors, and s32 in the sums.
template <class Real>
struct Arithmetic<Real, true> {
  using Sums = hn::RebindToSigned<Tag<Real>>;

  static HWY_INLINE auto add(Vector<Real> a, Vector<Real> b) {
    return hn::BitCast(Tag<Real>(), hn::Add(hn::BitCast(Sums(), a), hn::BitCast(Sums(), b)));
  }
  static HWY_INLINE auto multiply_add(Vector<Real> a, Vector<Real> b, Vector<Real> sum) {
    const hn::RepartitionToNarrow<Sums> halves;
    auto odd = hn::Zero(Sums());
    const auto even = hn::ReorderWidenMulAccumulate(Sums(), hn::BitCast(halves, a), hn::BitCast(halves, b),
                                                    hn::BitCast(Sums(), sum), odd);
    return hn::BitCast(Tag<Real>(), hn::RearrangeToOddPlusEven(even, odd));
  }
};

/// Writes whole vectors to c, or adds them to it.
template <class Real, bool Paired, int Height, int Vectors>
HWY_NOINLINE void multiply_tile(const BlockProduct<Real>& block, const Real* first_scalar,
                                const Real* vectors, Lines<Real> c, bool adds, const Fetches& fetches) {
  Vector<Real> sums[Height][Vectors];
  const Real* scalars[Height];
  EPIFUSE_UNROLLED
  for (int i = 0; i < Height; ++i) {
    scalars[i] = first_scalar + i * block.line_stride;
    EPIFUSE_UNROLLED
    for (int j = 0; j < Vectors; ++j) sums[i][j] = splat(Real{0});
  }
  const Index stride = block.depth_stride;
  const Index pitch = block.vectors.pitch;
  Index at = 0;
  const auto add_term = [&]() EPIFUSE_SIMD_LAMBDA {
    Vector<Real> terms[Vectors];
    EPIFUSE_UNROLLED
    for (int j = 0; j < Vectors; ++j) terms[j] = load(vectors + j * lanes<Real>);
    EPIFUSE_UNROLLED
    for (int i = 0; i < Height; ++i) {
      const auto scalar = splat(scalars[i][at]);
      EPIFUSE_UNROLLED
      for (int j = 0; j < Vectors; ++j)
        sums[i][j] = Arithmetic<Real, Paired>::multiply_add(scalar, terms[j], sums[i][j]);
    }
    at += stride;
    vectors += pitch;
  };
  int left = block.depth;
  for (int fetch = 0; fetch < fetches.count; ++fetch) {
    prefetch_far(fetches.lines[fetch]);
    for (int k = block.depth / fetches.count; k > 0; --k, --left) add_term();
  }
  for (; left > 0; --left) add_term();
  const auto put = [&](bool adding) EPIFUSE_SIMD_LAMBDA {
    EPIFUSE_UNROLLED
    for (int i = 0; i < Height; ++i, c.data += c.pitch) {
      EPIFUSE_UNROLLED
      for (int j = 0; j < Vectors; ++j) {
        Real* const to = c.data + j * lanes<Real>;
        store(adding ? Arithmetic<Real, Paired>::add(load(to), sums[i][j]) : sums[i][j], to);
      }
    }
  };
  if (adds) {
    put(true);
  } else {
    put(false);
  }
}

template <class Real, bool Paired, int... Shapes>
constexpr auto tile_table(std::integer_sequence<int, Shapes...>) {
  return std::array{&multiply_tile<Real, Paired, Shapes / tile_vectors + 1, Shapes % tile_vectors + 1>...};
}

/// Moves the sums of a tile that could not go straight to c, in ever shorter vectors.
template <class Real, class T, bool Paired = false, int Lanes = lanes<Real>>
HWY_INLINE void put_sums(Extent extent, const Real* sums, Lines<T> c, bool adds) {
  const hn::CappedTag<T, Lanes> tag;
  for (; extent.width >= Lanes; extent.width -= Lanes, sums += Lanes, c.data += Lanes) {
    for (Index line = 0; line < extent.lines; ++line) {
      const auto put = [&, to = c.data + line * c.pitch](auto sum) EPIFUSE_SIMD_LAMBDA {
        hn::StoreU(adds ? hn::Add(hn::LoadU(tag, to), sum) : sum, tag, to);
      };
      const auto sum = hn::LoadU(hn::CappedTag<Real, Lanes>(), sums + line * strip<Real>);
      if constexpr (Paired) {
        put(hn::BitCast(tag, sum));
      } else if constexpr (std::is_integral_v<T>) {
        put(hn::ConvertTo(tag, sum));
      } else {
        put(sum);
      }
    }
  }
  if constexpr (Lanes > 1) put_sums<Real, T, Paired, Lanes / 2>(extent, sums, c, adds);
}

template <class Real, bool Paired = false>
HWY_INLINE void multiply_tiles(const BlockProduct<Real>& block) {
  static constexpr auto tiles =
      tile_table<Real, Paired>(std::make_integer_sequence<int, tile_lines * tile_vectors>());
  const auto [lines, width] = block.extent;
  for (int line = 0; line < lines;) {
    // A tile of very few lines would wait for its own sums, so the last two share what is left.
    const int left = lines - line;
    const int height = left >= 2 * tile_lines ? tile_lines : left > tile_lines ? left / 2 : left;
    const Real* const scalars = block.scalars + line * block.line_stride;
    const Real* vectors = block.vectors.data;
    for (int position = 0; position < width; position += strip<Real>, vectors += block.strip_stride) {
      Fetches fetches;
      for (Lookahead& ahead : block.ahead) {
        if (ahead.rate() >= Fetches::least && fetches.count + ahead.rate() <= block.depth) {
          ahead.advance([&](std::uintptr_t at) { fetches.lines[fetches.count++] = at; });
        } else {
          ahead.advance(prefetch_far);
        }
      }
      const int count = std::min(width - position, +strip<Real>);
      const auto tile = tiles[(height - 1) * tile_vectors + (count - 1) / lanes<Real>];
      const Lines<Real> c = {block.c.data + line * block.c.pitch + position, block.c.pitch};
      if (count % lanes<Real> == 0 && (Paired || !block.integers)) {
        tile(block, scalars, vectors, c, block.adds, fetches);
        continue;
      }
      HWY_ALIGN Real sums[tile_lines * strip<Real>];
      tile(block, scalars, vectors, {sums, strip<Real>}, false, fetches);
      if (!block.integers) {
        put_sums({height, count}, sums, c, block.adds);
      } else if constexpr (sizeof(Real) == 4) {
        put_sums<Real, std::int32_t, Paired>({height, count}, sums,
                                             {reinterpret_cast<std::int32_t*>(c.data), c.pitch}, block.adds);
      }
    }
    line += height;
  }
}

template <class Real>
HWY_INLINE void pair_up([[maybe_unused]] Extent extent, [[maybe_unused]] bool along,
                        [[maybe_unused]] Lines<Real> terms) {
  if constexpr (has_pairs<Real>) {
    const hn::RebindToSigned<Tag<Real>> words;
    const hn::Rebind<std::int16_t, Tag<Real>> halves;
    const auto whole = [&](const Real* at) EPIFUSE_SIMD_LAMBDA { return hn::NearestInt(load(at)); };
    for (Index line = 0; line < extent.lines; line += along ? 1 : 2) {
      Real* const first = terms.data + line * terms.pitch;
      if (along) first[extent.width] = 0;
      for (Index at = 0; at < extent.width; at += lanes<Real>) {
        if (along) {
          hn::StoreU(hn::DemoteTo(halves, whole(first + at)), halves,
                     reinterpret_cast<std::int16_t*>(first) + at);
          continue;
        }
        const auto low = hn::And(whole(first + at), hn::Set(words, 0xffff));
        const auto high = line + 1 < extent.lines ? whole(first + terms.pitch + at) : hn::Zero(words);
        store(hn::BitCast(Tag<Real>(), hn::Or(low, hn::ShiftLeft<16>(high))),
              terms.data + line / 2 * terms.pitch + at);
      }
    }
  }
}

}  // namespace

void pair_terms(Extent extent, bool along, Lines<float> terms) { pair_up(extent, along, terms); }

void multiply_block(const BlockProduct<float>& block) {
  if (block.paired) return multiply_tiles<float, has_pairs<float>>(block);
  multiply_tiles(block);
}

void multiply_block(const BlockProduct<double>& block) { multiply_tiles(block); }

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
