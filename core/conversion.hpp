// Conversions between arithmetic values and the bit patterns of the narrow formats.
#pragma once

#include <cstdint>
#include <type_traits>

#include <epifuse/core/config.hpp>

namespace epifuse::detail {

template <class To, class From>
EPIFUSE_FUNCTION To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

/// a * b + c: one instruction on a GPU. Portable host code has no such instruction, and libm's is slow.
template <class Real>
EPIFUSE_FUNCTION Real multiply_add(Real a, Real b, Real c) {
#if defined(EPIFUSE_DEVICE_PASS)
  if constexpr (std::is_integral_v<Real>) {
    return a * b + c;
  } else if constexpr (sizeof(Real) == 4) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
#else
  return a * b + c;
#endif
}

/// A binary floating-point format with a narrower exponent than f32's.
template <int ExponentBits, int MantissaBits, bool HasInfinity>
struct NarrowFormat {
  static constexpr int mantissa_bits = MantissaBits;
  static constexpr bool has_infinity = HasInfinity;
  static constexpr int shift = 23 - MantissaBits;
  static constexpr int sign_shift = 31 - ExponentBits - MantissaBits;
  static constexpr std::uint32_t nan = (1U << (ExponentBits + MantissaBits)) - 1;
  /// What an overflow stores, and the smallest pattern that is not finite.
  static constexpr std::uint32_t overflow = HasInfinity ? nan >> MantissaBits << MantissaBits : nan;
  static constexpr std::uint32_t rebias = (128U - (1U << (ExponentBits - 1))) << 23;
  static constexpr std::uint32_t smallest_normal = rebias + (1U << 23);
  /// The f32 whose last place is this format's smallest subnormal: adding it rounds to that grid.
  static constexpr std::uint32_t subnormal_rounder = smallest_normal + (std::uint32_t{shift} << 23);

  static EPIFUSE_FUNCTION std::uint32_t encode(float value) {
    const auto bits = bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    const std::uint32_t subnormal =
        bit_cast<std::uint32_t>(bit_cast<float>(magnitude) + bit_cast<float>(+subnormal_rounder)) -
        subnormal_rounder;
    const std::uint32_t tie = (magnitude >> shift) & 1U;
    const std::uint32_t normal = (magnitude - rebias + (1U << (shift - 1)) - 1 + tie) >> shift;
    std::uint32_t result = normal < overflow ? normal : +overflow;
    if (magnitude < smallest_normal) result = subnormal;
    if (magnitude > 0x7f800000U) result = nan;
    return result | ((bits & 0x80000000U) >> sign_shift);
  }

  static EPIFUSE_FUNCTION float decode(std::uint32_t bits) {
    const std::uint32_t magnitude = bits & nan;
    std::uint32_t result = (magnitude << shift) + rebias;
    if (magnitude < (1U << MantissaBits)) {
      result = bit_cast<std::uint32_t>(bit_cast<float>(subnormal_rounder + magnitude) -
                                       bit_cast<float>(+subnormal_rounder));
    }
    if (magnitude >= overflow) result = HasInfinity && magnitude == overflow ? 0x7f800000U : 0x7fc00000U;
    return bit_cast<float>(result | ((bits << sign_shift) & 0x80000000U));
  }
};

using E4M3Format = NarrowFormat<4, 3, false>;
using E5M2Format = NarrowFormat<5, 2, true>;

struct HalfFormat : NarrowFormat<5, 10, true> {
#if defined(__CUDA_ARCH__)
  static EPIFUSE_FUNCTION std::uint32_t encode(float value) {
    std::uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  static EPIFUSE_FUNCTION float decode(std::uint32_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(bits)));
    return value;
  }
#elif defined(__HIP_DEVICE_COMPILE__)
  static EPIFUSE_FUNCTION std::uint32_t encode(float value) {
    // Clang would join a product and this rounding in one instruction, which adds +0 and so loses a -0.
    asm("" : "+v"(value));
    return bit_cast<std::uint16_t>(static_cast<_Float16>(value));
  }
  static EPIFUSE_FUNCTION float decode(std::uint32_t bits) {
    return bit_cast<_Float16>(static_cast<std::uint16_t>(bits));
  }
#endif
};

struct BFloat16Format {
  static EPIFUSE_FUNCTION std::uint32_t encode(float value) {
    const auto bits = bit_cast<std::uint32_t>(value);
    return value != value ? 0x7fffU : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  }
  static EPIFUSE_FUNCTION float decode(std::uint32_t bits) { return bit_cast<float>(bits << 16); }
};

/// A power of two, 2^(bits - 127); 255 is NaN. Encoding keeps the exponent and drops the rest.
struct E8M0Format {
  static EPIFUSE_FUNCTION std::uint32_t encode(float value) {
    return (bit_cast<std::uint32_t>(value) >> 23) & 0xffU;
  }
  static EPIFUSE_FUNCTION float decode(std::uint32_t bits) {
    return bit_cast<float>(bits << 23 | (bits == 0 || bits == 255 ? 0x00400000U : 0U));
  }
};

/// Narrows so that a second rounding, to a format at least two bits shorter, equals one direct rounding.
EPIFUSE_FUNCTION float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  if (back == value || value != value) return nearest;
  const bool went_outwards = value > 0 ? back > value : back < value;
  return bit_cast<float>((bit_cast<std::uint32_t>(nearest) - (went_outwards ? 1U : 0U)) | 1U);
}

EPIFUSE_FUNCTION float round_to_odd(float value) { return value; }

/// The range that a value is limited to before it is stored as an integer.
template <class Integer, class Real>
struct IntegerRange {
  static constexpr bool is_signed = static_cast<Integer>(-1) < 0;
  static constexpr std::int64_t span = std::int64_t{1} << (8 * sizeof(Integer) - (is_signed ? 1 : 0));
  static constexpr Real lowest = is_signed ? static_cast<Real>(-span) : 0;
  static constexpr Real highest =
      sizeof(Integer) == sizeof(Real) ? static_cast<Real>(2147483520) : static_cast<Real>(span - 1);
};

/// Limits to the type's range and rounds ties to even. NaN gives 0.
template <class Integer, class Real>
EPIFUSE_FUNCTION Integer saturate(Real value) {
  using Range = IntegerRange<Integer, Real>;
#if defined(__CUDA_ARCH__)
  // One instruction limits, rounds and sends NaN to 0.
  if constexpr (sizeof(Real) == 4 && sizeof(Integer) == 1) {
    std::int32_t result;
    if constexpr (Range::is_signed) {
      asm("cvt.rni.s8.f32 %0, %1;" : "=r"(result) : "f"(value));
    } else {
      asm("cvt.rni.u8.f32 %0, %1;" : "=r"(result) : "f"(value));
    }
    return static_cast<Integer>(result);
  }
#endif
  Real limited = value == value ? value : Real{0};
  limited = limited < Range::lowest ? +Range::lowest : limited;
  limited = limited > Range::highest ? +Range::highest : limited;
  if constexpr (sizeof(Real) == 4) {
    return static_cast<Integer>(__builtin_rintf(limited));
  } else {
    return static_cast<Integer>(__builtin_rint(limited));
  }
}

}  // namespace epifuse::detail
