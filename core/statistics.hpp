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

/// Gathers the statistics of a few values. Distances from one of them, the pivot, are as good as those from
/// their mean and need no first pass. Squares of f32 values cannot overflow here.
struct MomentSums {
  double pivot = 0;
  double sum = 0;
  double squares = 0;
  int count = 0;

  EPIFUSE_FUNCTION void add(double value) {
    const double distance = value - pivot;
    sum += distance;
    squares = multiply_add(distance, distance, squares);
    ++count;
  }

  /// Uncentred, which needs a pivot of 0, the mean is 0 and the variance is the mean square.
  EPIFUSE_FUNCTION Moments moments(bool centred) const {
    const double weight = 1 / static_cast<double>(count);
    const double shift = centred ? sum * weight : 0;
    return {static_cast<double>(count), pivot + shift, multiply_add(-shift, shift, squares * weight)};
  }
};

/// A norm's backward pass carries its two sums over a row in the last two fields of Moments.
EPIFUSE_FUNCTION Moments add_sums(const Moments& a, const Moments& b) {
  return {0, a.mean + b.mean, a.variance + b.variance};
}

template <class Real>
EPIFUSE_FUNCTION void averages_of(const Moments& sums, std::int64_t columns, Real* averages) {
  const double weight = 1 / static_cast<double>(columns);
  averages[0] = static_cast<Real>(sums.mean * weight);
  averages[1] = static_cast<Real>(sums.variance * weight);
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
