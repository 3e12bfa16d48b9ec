// The per-row arithmetic of the row stages.
#pragma once

#include <cstdint>

#include <epifuse/core/steps.hpp>

namespace epifuse {

/// The statistics of part of a row. Three doubles, so that MPI can carry it.
struct Moments {
  double count = 0;
  double mean = 0;
  /// The average squared distance from `mean`.
  double variance = 0;
};

/// The statistics of two parts together (Chan, Golub and LeVeque). No step subtracts large terms.
EPIFUSE_FUNCTION Moments merge(const Moments& a, const Moments& b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const double count = a.count + b.count;
  const double share = b.count / count;
  const double gap = b.mean - a.mean;
  return {count, a.mean + gap * share, (1 - share) * (a.variance + gap * share * gap) + share * b.variance};
}

namespace detail {

EPIFUSE_FUNCTION double inverse_root(double x) {
#if defined(__CUDA_ARCH__)
  return ::rsqrt(x);
#else
  return 1 / __builtin_sqrt(x);
#endif
}

EPIFUSE_FUNCTION float inverse_root(float x) {
#if defined(__CUDA_ARCH__)
  return ::rsqrtf(x);
#else
  return 1 / __builtin_sqrtf(x);
#endif
}

/// The statistics of the values whose bit is set in `valid`. Squares of f32 values cannot overflow here.
template <class Real, int N>
EPIFUSE_FUNCTION Moments moments_of(const Real (&values)[N], std::uint32_t valid, bool centred) {
  if (valid == 0) return {};
  // Distances from one of the few values are as good as those from their mean, and need no first pass.
  const double pivot = centred ? values[0] : 0;
  double sum = 0;
  double squares = 0;
  EPIFUSE_UNROLL
  for (int k = 0; k < N; ++k) {
    if ((valid >> k & 1U) == 0) continue;
    const double distance = values[k] - pivot;
    sum += distance;
    squares += distance * distance;
  }
  const double count = count_bits(valid);
  const double weight = 1 / count;
  const double shift = centred ? sum * weight : 0;
  return {count, pivot + shift, squares * weight - shift * shift};
}

/// What the steps of a row stage know of one row.
template <class Real>
struct RowState {
  /// The mean is `centre + shift`. For a row far from zero, one Real would round away much of its spread.
  Real centre = 0;
  Real shift = 0;
  Real variance = 0;
  Real inv_std = 0;

  static EPIFUSE_FUNCTION RowState from(const Moments& moments, double epsilon) {
    const auto centre = static_cast<Real>(moments.mean);
    return {centre, static_cast<Real>(moments.mean - centre), static_cast<Real>(moments.variance),
            static_cast<Real>(inverse_root(moments.variance + epsilon))};
  }

  EPIFUSE_FUNCTION Real standardize(Real x) const {
    return multiply_add(x - centre, inv_std, -shift * inv_std);
  }

  EPIFUSE_FUNCTION Real get(Statistic kind) const {
    const Real mean = centre + shift;
    if (kind == Statistic::mean) return mean;
    if (kind == Statistic::variance) return variance;
    return kind == Statistic::inv_std ? inv_std : variance + mean * mean;
  }

  /// The mean, if there is one, must be set first.
  EPIFUSE_FUNCTION void set(Statistic kind, Real value, Real epsilon) {
    if (kind == Statistic::mean) {
      centre = value;
    } else if (kind == Statistic::inv_std) {
      inv_std = value;
    } else {
      if (kind == Statistic::mean_square) {
        value = multiply_add(-centre, centre, value);
        value = value < 0 ? 0 : value;
      }
      inv_std = inverse_root(value + epsilon);
    }
  }
};

/// The mx scale of a block with this largest magnitude, for a type whose largest value is `limit`.
template <class Real>
struct BlockScale {
  /// In e8m0. A block that holds a NaN or an infinity gets 255, NaN.
  std::uint8_t code;
  Real reciprocal;

  EPIFUSE_FUNCTION BlockScale(Real largest, Real limit) {
    const int lowered = exponent(largest) - exponent(limit);
    const int power = lowered < -127 ? -127 : lowered > 127 ? 127 : lowered;
    const bool finite = largest - largest == 0;
    code = static_cast<std::uint8_t>(finite ? power + 127 : 255);
    reciprocal = E8M0Format::decode(finite ? 127 - power : 255);
  }

 private:
  static EPIFUSE_FUNCTION int exponent(float x) { return (bit_cast<std::int32_t>(x) >> 23) & 0xff; }
  static EPIFUSE_FUNCTION int exponent(double x) {
    return static_cast<int>(bit_cast<std::int64_t>(x) >> 52) & 0x7ff;
  }
};

}  // namespace detail
}  // namespace epifuse
