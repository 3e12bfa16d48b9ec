// Dropout's generator. Each Philox word sits in the low half of a 64-bit lane, where the widening
// multiplication wants it, so a round needs no shuffle; what the high half holds does not matter.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_PHILOX_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_PHILOX_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_PHILOX_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_PHILOX_INL_HPP
#endif

#include <epifuse/backends/cpu/loop-inl.hpp>
#include <epifuse/core/dropout.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

/// Vectors of groups that go through the rounds together.
inline constexpr int philox_chains = 3;
inline constexpr int philox_groups = philox_chains * lanes<std::uint64_t>;

#if HWY_TARGET == HWY_SCALAR

template <DropoutVariant Variant>
void draw_groups(const Draw draw, const std::uint64_t* indices, int count, float* flags) {
  for (int group = 0; group < count; ++group) {
    const std::uint64_t index = indices[group];
    scalar::PhiloxBlock<std::uint32_t> blocks[1] = {
        {{0, 0, static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(index >> 32)}}};
    scalar::draw_words(blocks, Variant, draw.seed, draw.offset);
    for (const std::uint32_t word : blocks[0].word) *flags++ = word >= draw.least_kept ? 1.0F : 0.0F;
  }
}

HWY_INLINE constexpr int philox_lane(int group) { return group; }

#else

struct Words {
  Vector<std::uint64_t> wide;

  Words() = default;
  HWY_INLINE explicit Words(std::uint32_t word) : wide(hn::BitCast(Tag<std::uint64_t>(), splat(word))) {}
  HWY_INLINE explicit Words(Vector<std::uint64_t> vector) : wide(vector) {}

  HWY_INLINE Words operator^(Words other) const { return Words(hn::Xor(wide, other.wide)); }
  HWY_INLINE Vector<std::uint32_t> halves() const { return hn::BitCast(Tag<std::uint32_t>(), wide); }
  HWY_INLINE Words swapped() const {
    return Words(hn::BitCast(Tag<std::uint64_t>(), hn::Shuffle2301(halves())));
  }
};

HWY_INLINE void multiply_wide(Words a, std::uint32_t b, Words& high, Words& low) {
  low = Words(hn::MulEven(a.halves(), splat(b)));
  high = low.swapped();
}

#include <epifuse/core/philox.inl>

template <DropoutVariant Variant>
HWY_FLATTEN void draw_groups(const Draw draw, const std::uint64_t* indices, int count, float* flags) {
  const Tag<std::uint64_t> pairs;
  const auto put = [&](Vector<std::uint64_t> words) EPIFUSE_SIMD_LAMBDA {
    const auto dropped = hn::Lt(Words(words).halves(), splat(draw.least_kept));
    store(hn::IfThenZeroElse(hn::RebindMask(Tag<float>(), dropped), splat(1.0F)), flags);
    flags += lanes<float>;
  };
  for (int group = 0; group < count; group += philox_groups) {
    PhiloxBlock<Words> blocks[philox_chains];
    for (int n = 0; n < philox_chains; ++n) {
      blocks[n].word[2] = Words(load(indices + group + n * lanes<std::uint64_t>));
      blocks[n].word[3] = blocks[n].word[2].swapped();
    }
    draw_words(blocks, Variant, draw.seed, draw.offset);
    for (const auto& [word] : blocks) {
      const auto front = hn::BitCast(pairs, hn::OddEven(word[1].swapped().halves(), word[0].halves()));
      const auto back = hn::BitCast(pairs, hn::OddEven(word[3].swapped().halves(), word[2].halves()));
      put(hn::InterleaveLower(pairs, front, back));
      put(hn::InterleaveUpper(pairs, front, back));
    }
  }
}

/// Where a group's index must be for its flags to come out in order: interleaving takes the even lanes first.
HWY_INLINE constexpr int philox_lane(int group) {
  constexpr unsigned half = lanes<std::uint64_t> / 2;
  const auto place = static_cast<unsigned>(group);
  return static_cast<int>(place / (2 * half) * (2 * half) + place % half * 2 + place / half % 2);
}

#endif

inline void draw_flags(const Draw& draw, float* flags) {
  constexpr int step = lanes<std::uint64_t>;
  constexpr std::uint64_t group_start = ~std::uint64_t{3};
  Buffer<std::uint64_t, max_draw_groups + philox_groups> indices;
  const int count = draw.runs * draw.groups;
  if (draw.runs == 1) {
    for (int k = 0; k < step; ++k) indices.data[philox_lane(k)] = 4 * static_cast<std::uint64_t>(k);
    auto next = hn::Add(load(indices.data), splat(draw.first & group_start));
    for (int group = 0; group < count + philox_groups; group += step) {
      store(next, indices.data + group);
      next = hn::Add(next, splat(std::uint64_t{4} * step));
    }
  } else {
    int group = 0;
    for (int run = 0; run < draw.runs; ++run) {
      std::uint64_t index = (draw.first + run * draw.pitch) & group_start;
      for (int k = 0; k < draw.groups; ++k, index += 4) indices.data[philox_lane(group++)] = index;
    }
  }
  if (draw.variant == DropoutVariant::offset64) {
    draw_groups<DropoutVariant::offset64>(draw, indices.data, count, flags);
  } else {
    draw_groups<DropoutVariant::index32>(draw, indices.data, count, flags);
  }
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
