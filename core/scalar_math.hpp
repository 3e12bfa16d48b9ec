// The vocabulary of the formulas over float and double, for the host and the GPUs, and the formulas in it.
// core/formulas/all.inl says what each word means.
#pragma once

#include <concepts>
#include <cstdint>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/config.hpp>
#include <epifuse/core/float_format.hpp>
#include <epifuse/core/gpu_instructions.hpp>

namespace epifuse::detail::scalar {

template <class V>
using Lane = V;

template <class V>
using Mask = bool;

template <class V>
EPIFUSE_FUNCTION typename FloatFormat<V>::Bits to_bits(V x) {
  return __builtin_bit_cast(typename FloatFormat<V>::Bits, x);
}
EPIFUSE_FUNCTION float from_bits(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }
EPIFUSE_FUNCTION double from_bits(std::uint64_t bits) { return __builtin_bit_cast(double, bits); }

template <class V>
EPIFUSE_FUNCTION V select(bool condition, V yes, V no) {
#if !defined(EPIFUSE_DEVICE_PASS) && !defined(__clang__)
  // GCC moves arithmetic into the arms of a conditional, and then does not vectorise the loop around it,
  // since that arithmetic might trap.
  if constexpr (std::floating_point<V>) {
    const auto mask = -static_cast<typename FloatFormat<V>::Bits>(condition);
    return from_bits((to_bits(yes) & mask) | (to_bits(no) & ~mask));
  }
#endif
  return condition ? yes : no;
}

EPIFUSE_FUNCTION float abs(float x) { return __builtin_fabsf(x); }
EPIFUSE_FUNCTION double abs(double x) { return __builtin_fabs(x); }
EPIFUSE_FUNCTION float copysign(float x, float sign) { return __builtin_copysignf(x, sign); }
EPIFUSE_FUNCTION double copysign(double x, double sign) { return __builtin_copysign(x, sign); }
EPIFUSE_FUNCTION float round(float x) { return __builtin_rintf(x); }
EPIFUSE_FUNCTION double round(double x) { return __builtin_rint(x); }
EPIFUSE_FUNCTION double sqrt(double x) { return __builtin_sqrt(x); }

template <class V>
EPIFUSE_FUNCTION V at_most(V x, V limit) {
  return select(limit < x, limit, x);
}
template <class V>
EPIFUSE_FUNCTION V at_least(V x, V limit) {
  return select(limit > x, limit, x);
}
#ifdef EPIFUSE_HAS_NAN_MIN_MAX
EPIFUSE_FUNCTION float at_most(float x, float limit) { return instruction::min_or_nan(x, limit); }
EPIFUSE_FUNCTION float at_least(float x, float limit) { return instruction::max_or_nan(x, limit); }
#endif

#if defined(EPIFUSE_DEVICE_PASS) || defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
inline constexpr bool has_fma = true;
EPIFUSE_FUNCTION float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
EPIFUSE_FUNCTION double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
EPIFUSE_FUNCTION float cancelling_fma(float a, float b, float c) { return fma(a, b, c); }
#else
// The C library's fma would be a call, and on some machines an emulation.
inline constexpr bool has_fma = false;
template <class V>
EPIFUSE_FUNCTION V fma(V a, V b, V c) {
  return a * b + c;
}
EPIFUSE_FUNCTION float cancelling_fma(float a, float b, float c) {
  return static_cast<float>(fma<double>(a, b, c));
}
#endif
EPIFUSE_FUNCTION double cancelling_fma(double a, double b, double c) { return fma(a, b, c); }

// A few predicated instructions cost a GPU less than a branch, and a branch keeps a host loop scalar.
EPIFUSE_FUNCTION bool may_hold(bool) { return true; }

#ifdef EPIFUSE_DEVICE_PASS

template <class V>
inline constexpr bool has_native_exp2 = std::same_as<V, float>;

EPIFUSE_FUNCTION float reciprocal(float x) { return instruction::reciprocal(x); }
EPIFUSE_FUNCTION double reciprocal(double x) {
  const double seed = instruction::reciprocal(x);
  const double error = fma(-x, seed, 1.0);
  // A seed of zero or infinity is the answer, and refining it gives NaN.
  return abs(error) < 1 ? fma(seed, fma(error, error, error), seed) : seed;
}

template <class V>
EPIFUSE_FUNCTION V rough_divide(V a, V b) {
  return a * reciprocal(b);
}

template <class V>
EPIFUSE_FUNCTION V divide(V a, V b) {
  const V inverse = reciprocal(b);
  const V estimate = a * inverse;
  return fma(fma(-estimate, b, a), inverse, estimate);
}

// The residual leaves out the rounding of the sum, which gives back some of what native_exp2 costs.
template <class V>
EPIFUSE_FUNCTION V divide_by_one_plus(V a, V b) {
  const V inverse = reciprocal(1 + b);
  const V estimate = a * inverse;
  const V residual = fma(-estimate, b, a) - estimate;
  return residual == residual ? fma(residual, inverse, estimate) : estimate;
}

template <class V>
EPIFUSE_FUNCTION V full_divide(V a, V b) {
  using Format = FloatFormat<V>;
  const V scale = abs(b) < Format::smallest_normal            ? Format::first_without_fraction
                  : abs(b) > V(0.5) / Format::smallest_normal ? V(0.125)
                                                              : V(1);
  const V refined = divide(a, b * scale);
  return (refined == refined ? refined : rough_divide(a, b * scale)) * scale;
}

EPIFUSE_FUNCTION float native_exp2(float x) { return instruction::exp2(x); }

// These three lift a subnormal by 2^24 and correct the result.
EPIFUSE_FUNCTION bool is_tiny(float x) { return abs(x) < FloatFormat<float>::smallest_normal; }
EPIFUSE_FUNCTION float lifted(float x) { return is_tiny(x) ? x * 0x1p24f : x; }
EPIFUSE_FUNCTION float native_log2(float x) {
  const float y = instruction::log2(lifted(x));
  return is_tiny(x) ? y - 24 : y;
}
EPIFUSE_FUNCTION float sqrt(float x) {
  const float y = instruction::sqrt(lifted(x));
  return is_tiny(x) ? y * 0x1p-12f : y;
}
EPIFUSE_FUNCTION float divide_by_sqrt(float a, float x) {
  const float y = instruction::rsqrt(lifted(x));
  return a * (is_tiny(x) ? y * 0x1p12f : y);
}

#else

template <class V>
inline constexpr bool has_native_exp2 = false;

EPIFUSE_FUNCTION float sqrt(float x) { return __builtin_sqrtf(x); }

#include <epifuse/core/formulas/exact_division.inl>

#endif

#include <epifuse/core/formulas/all.inl>

}  // namespace epifuse::detail::scalar
