// How an activation's loop moves a Vector from and to each type that it works on in place. All operands of a
// loop have one codec, which is therefore free to shuffle the elements.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_CODECS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_CODECS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_CODECS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_CODECS_INL_HPP
#endif

#include <epifuse/backends/cpu/moves-inl.hpp>
#include <epifuse/backends/cpu/vocabulary-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::simd {

/// Elements of type T, taken as they are for lanes of type L.
template <class T, class L = T>
struct PlainCodec {
  using V = Vector<L>;

  static HWY_INLINE V get(const T* from) { return load(reinterpret_cast<const L*>(from)); }
  static HWY_INLINE void put(const V& x, T* to, bool streams) {
    if (HWY_UNLIKELY(streams)) {
      stream(x, reinterpret_cast<L*>(to));
    } else {
      store(x, reinterpret_cast<L*>(to));
    }
  }
};

template <class T>
struct Codec : PlainCodec<T> {};

#if EPIFUSE_16_BIT_TARGET
/// One register of 16-bit elements makes two of f32.
template <class T>
  requires(sizeof(T) == 2)
struct Codec<T> {
  using V = Vector<float>;
  using Halves = hn::Vec<Tag<std::uint16_t>>;

  static HWY_INLINE V get(const T* from) {
    V x;
    EPIFUSE_UNROLLED
    for (int i = 0; i < parts; i += 2) split(from + i * V::part_size, x.part[i], x.part[i + 1]);
    return x;
  }

  static HWY_INLINE void put(const V& x, T* to, bool streams) {
    EPIFUSE_UNROLLED
    for (int i = 0; i < parts; i += 2) {
      const Halves both = join(x.part[i], x.part[i + 1]);
      auto* const place = reinterpret_cast<std::uint16_t*>(to + i * V::part_size);
      if (HWY_UNLIKELY(streams)) {
        hn::Stream(both, Tag<std::uint16_t>(), place);
      } else {
        loops::store(both, place);
      }
    }
  }

 private:
  using Floats = hn::Vec<Tag<float>>;
  static constexpr std::uint32_t upper_half = 0xffff0000;

  /// A bf16 is the upper half of an f32, so parting the odd elements from the even ones needs no shuffle.
  static HWY_INLINE void split(const T* from, Floats& first, Floats& second) {
    if constexpr (std::is_same_v<T, Half>) {
      first = loops::unpack(from);
      second = loops::unpack(from + V::part_size);
    } else {
      const auto words =
          hn::BitCast(Tag<std::uint32_t>(), loops::load(reinterpret_cast<const std::uint16_t*>(from)));
      first = hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(words));
      second = hn::BitCast(Tag<float>(), hn::And(words, loops::splat(+upper_half)));
    }
  }

  static HWY_INLINE Halves join(Floats first, Floats second) {
    if constexpr (std::is_same_v<T, Half>) {
      const loops::PackedTag<hwy::float16_t> halves;
      const loops::PackedTag<std::uint16_t> bits;
      return hn::Combine(Tag<std::uint16_t>(), hn::BitCast(bits, hn::DemoteTo(halves, second)),
                         hn::BitCast(bits, hn::DemoteTo(halves, first)));
    } else {
      return hn::BitCast(Tag<std::uint16_t>(),
                         hn::Or(hn::ShiftRight<16>(loops::round_to_bfloat16(first)),
                                hn::And(loops::round_to_bfloat16(second), loops::splat(+upper_half))));
    }
  }
};
#endif

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::simd
HWY_AFTER_NAMESPACE();

#endif
