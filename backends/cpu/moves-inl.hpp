// The kernels that move values: conversions, transposition, broadcasts and streaming stores.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_MOVES_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_MOVES_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_MOVES_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_MOVES_INL_HPP
#endif

#include <cstring>

#include <epifuse/backends/cpu/loop-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

inline constexpr bool has_half_instructions = EPIFUSE_16_BIT_TARGET;

/// The types that have hand-written conversions to and from a vector of f32. The compiler vectorises the
/// scalar conversions of the others.
template <class T>
concept Packable = std::is_integral_v<T> || std::is_same_v<T, BFloat16> ||
                   (std::is_same_v<T, Half> && has_half_instructions);

/// T's with as many lanes as a vector of f32.
template <class T>
using PackedTag = hn::Rebind<T, Tag<float>>;

template <class T>
HWY_INLINE auto load_packed(const void* data) {
  return hn::LoadU(PackedTag<T>(), static_cast<const T*>(data));
}

template <class T, class Wide>
HWY_INLINE void store_packed(Wide wide, void* data) {
  hn::StoreU(hn::DemoteTo(PackedTag<T>(), wide), PackedTag<T>(), static_cast<T*>(data));
}

template <Packable T>
HWY_INLINE Vector<float> unpack(const T* data) {
  const Tag<float> reals;
  const Tag<std::int32_t> integers;
  if constexpr (std::is_same_v<T, Half>) {
    return hn::PromoteTo(reals, load_packed<hwy::float16_t>(data));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(reals, hn::ShiftLeft<16>(hn::PromoteTo(integers, load_packed<std::uint16_t>(data))));
  } else if constexpr (sizeof(T) == 4) {
    return hn::ConvertTo(reals, load(data));
  } else {
    return hn::ConvertTo(reals, hn::PromoteTo(integers, load_packed<T>(data)));
  }
}

/// The types that have one from a vector of f32 only.
template <class T>
concept Float8 = std::is_same_v<T, Float8E4M3> || std::is_same_v<T, Float8E5M2>;

HWY_INLINE void store_low_bytes(Vector<std::uint32_t> words, void* data) {
  const PackedTag<std::uint8_t> bytes;
  hn::StoreU(hn::TruncateTo(bytes, words), bytes, static_cast<std::uint8_t*>(data));
}

/// NarrowFormat::encode, which GCC does not vectorise: it puts the addition under a condition.
template <Float8 T>
HWY_INLINE void pack(Vector<float> value, T* data) {
  using Format = typename T::Format;
  const Tag<std::uint32_t> words;
  const auto size = hn::Abs(value);
  const auto magnitude = hn::BitCast(words, size);
  const auto rounder = splat(+Format::subnormal_rounder);
  const auto subnormal =
      hn::Sub(hn::BitCast(words, hn::Add(size, hn::BitCast(Tag<float>(), rounder))), rounder);
  const auto tie = hn::And(hn::ShiftRight<Format::shift>(magnitude), splat(1U));
  const auto moved = hn::Add(magnitude, splat((1U << (Format::shift - 1)) - 1 - Format::rebias));
  auto result = hn::Min(hn::ShiftRight<Format::shift>(hn::Add(moved, tie)), splat(+Format::overflow));
  const auto tiny = hn::Lt(size, hn::BitCast(Tag<float>(), splat(+Format::smallest_normal)));
  result = hn::IfThenElse(hn::RebindMask(words, tiny), subnormal, result);
  result = hn::IfThenElse(hn::RebindMask(words, hn::Eq(size, size)), result, splat(+Format::nan));
  const auto sign = hn::ShiftRight<Format::sign_shift>(hn::Xor(hn::BitCast(words, value), magnitude));
  store_low_bytes(hn::Or(result, sign), data);
}

/// The upper half of each word is the nearest bf16. Highway's own conversion truncates.
HWY_INLINE Vector<std::uint32_t> round_to_bfloat16(Vector<float> value) {
  const auto bits = hn::BitCast(Tag<std::uint32_t>(), value);
  const auto tie = hn::And(hn::ShiftRight<16>(bits), splat(1U));
  return hn::IfThenElse(hn::RebindMask(Tag<std::uint32_t>(), hn::Eq(value, value)),
                        hn::Add(hn::Add(bits, splat(0x7fffU)), tie), splat(0x7fff0000U));
}

template <Packable T>
HWY_INLINE void pack(Vector<float> value, T* data) {
  if constexpr (std::is_same_v<T, Half>) {
    store_packed<hwy::float16_t>(value, data);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    // The shift keeps the sign, so that narrowing never saturates.
    const auto rounded = round_to_bfloat16(value);
    store_packed<std::int16_t>(hn::ShiftRight<16>(hn::BitCast(Tag<std::int32_t>(), rounded)), data);
  } else {
    using Range = IntegerRange<T, float>;
    const auto number = hn::IfThenElseZero(hn::Eq(value, value), value);
    const auto limited = hn::Min(hn::Max(number, splat(+Range::lowest)), splat(+Range::highest));
    if constexpr (sizeof(T) == 4) {
      store(hn::NearestInt(limited), data);
    } else {
      // The last place of 1.5 * 2^23 is 1: the sum's low byte is the rounded value.
      store_low_bytes(hn::BitCast(Tag<std::uint32_t>(), hn::Add(limited, splat(0x1.8p23F))), data);
    }
  }
}

/// Converts as a load or a store does. The output may be the input's own memory.
template <class From, class To>
HWY_INLINE void convert_line(const From* in, To* out, Index count) {
  constexpr bool same = std::is_same_v<From, To>;
  constexpr bool unpacks = Packable<From> && std::is_same_v<To, float>;
  if constexpr (same || unpacks || ((Packable<To> || Float8<To>) && std::is_same_v<From, float>)) {
    constexpr int step = lanes<std::conditional_t<same, From, float>>;
    const auto get = [in](Index i) EPIFUSE_SIMD_LAMBDA {
      if constexpr (unpacks) {
        return unpack(in + i);
      } else {
        return load(in + i);
      }
    };
    const auto put = [out](auto vector, Index i) EPIFUSE_SIMD_LAMBDA {
      if constexpr (same || unpacks) {
        store(vector, out + i);
      } else {
        pack(vector, out + i);
      }
    };
    if (count >= step) {
      const auto tail = get(count - step);
      _Pragma("GCC unroll 4") for (Index i = 0; i < count - step; i += step) put(get(i), i);
      put(tail, count - step);
      return;
    }
  }
  for (Index i = 0; i < count; ++i) out[i] = narrow<To>(in[i]);
}

template <class From, class To>
HWY_NOINLINE void convert(Extent extent, Lines<const From> in, Lines<To> out) {
  if (in.pitch == extent.width && out.pitch == extent.width) extent = {1, extent.size()};
  if constexpr (sizeof(From) == 8 && sizeof(To) < 4) {
    Buffer<float, tile_capacity<double>> odd;
    for (Index line = 0; line < extent.lines; ++line) {
      for (Index i = 0; i < extent.width; ++i) {
        odd.data[line * extent.width + i] = round_to_odd(in.data[line * in.pitch + i]);
      }
    }
    convert<float, To>(extent, {odd.data, extent.width}, out);
  } else if constexpr (sizeof(From) < 4 && sizeof(To) == 8) {
    Buffer<float, tile_capacity<double>> exact;
    convert<From, float>(extent, in, {exact.data, extent.width});
    convert<float, To>(extent, {exact.data, extent.width}, out);
  } else {
    for (Index line = 0; line < extent.lines; ++line) {
      convert_line(in.data + line * in.pitch, out.data + line * out.pitch, extent.width);
    }
  }
}

/// An f64 tensor makes the arithmetic f64, so f32 arithmetic never meets one.
template <class Real, class T>
concept Meets = sizeof(T) <= sizeof(Real);

template <class Real>
void widen_lines(DataType type, Extent extent, Lines<const void> in, Lines<Real> out) {
  visit(type, [&]<class T>(T) {
    if constexpr (Meets<Real, T>) convert<T, Real>(extent, {static_cast<const T*>(in.data), in.pitch}, out);
  });
}

template <class Real>
void narrow_lines(DataType type, Extent extent, Lines<const Real> in, Lines<void> out) {
  visit(type, [&]<class T>(T) {
    if constexpr (Meets<Real, T>) convert<Real, T>(extent, in, {static_cast<T*>(out.data), out.pitch});
  });
}

template <class Real>
HWY_NOINLINE void transpose(Extent extent, Lines<const Real> in, Lines<Real> out) {
  constexpr int side = quad_lanes<Real>;
  if (extent.lines < side || extent.width < side) {
    for (Index line = 0; line < extent.lines; ++line) {
      for (Index i = 0; i < extent.width; ++i) out.data[i * out.pitch + line] = in.data[line * in.pitch + i];
    }
    return;
  }
  const QuadTag<Real> tag;
  for (int next_line = 0; next_line < extent.lines; next_line += side) {
    const Index line = std::min(next_line, extent.lines - side);
    for (int next = 0; next < extent.width; next += side) {
      const Index i = std::min(next, extent.width - side);
      hn::Vec<QuadTag<Real>> quads[side];
      for (int k = 0; k < side; ++k) quads[k] = hn::LoadU(tag, in.data + (line + k) * in.pitch + i);
      transpose_quads<Real>(quads);
      for (int k = 0; k < side; ++k) hn::StoreU(quads[k], tag, out.data + (i + k) * out.pitch + line);
    }
  }
}

/// Each line's last vector spills into the next line, which is written after it.
template <class Real>
void expand(Extent extent, const Block<Real>& block, Real* out) {
  with_reader(block, [extent, out](auto reader) EPIFUSE_SIMD_LAMBDA {
    const auto [lines, width] = extent;
    Real* to = out;
    if (width <= lanes<Real>) {
      for (Index line = 0; line < lines; ++line, to += width) store(reader.line(line)(0), to);
      return;
    }
    for (Index line = 0; line < lines; ++line, to += width) {
      const auto input = reader.line(line);
      for (Index i = 0; i < width; i += lanes<Real>) store(input(i), to + i);
    }
  });
}

/// Only whole cache lines are streamed: a part of one would cost a trip to memory of its own.
inline void stream(const void* in, void* out, std::size_t bytes) {
  const auto* from = static_cast<const std::uint8_t*>(in);
  auto* to = static_cast<std::uint8_t*>(out);
  const std::size_t head = std::min(-reinterpret_cast<std::uintptr_t>(to) % cache_line, bytes);
  const std::size_t end = head + (bytes - head) / cache_line * cache_line;
  if (head > 0) std::memcpy(to, from, head);
  for (std::size_t i = head; i < end; i += lanes<std::uint8_t>) {
    hn::Stream(load(from + i), Tag<std::uint8_t>(), to + i);
  }
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

inline void fence() { hwy::FlushStream(); }

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
