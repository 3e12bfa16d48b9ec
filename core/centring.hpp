// A row's mean and variance from the sums of its distances from a centre, and of their squares.
//
// The variance is the mean square less the squared mean of those distances. That is accurate when the centre
// lies within one deviation of the mean, and is accepted only then; otherwise the centre moves to the mean,
// and the row is summed again. The first centre is 0, so most rows of a network take one pass. Where the
// squares leave the range of the type, the distances are scaled by a power of two.
#pragma once

#include <epifuse/core/float_format.hpp>
#include <epifuse/core/statistics.hpp>

namespace epifuse::detail {

template <class Real>
struct Centring {
  Real centre = 0;
  Real scale = 1;
  /// Of the scaled distances.
  Real shift = 0;
  Real variance = 0;

  /// `first` says, as a constant, that neither the centre nor the scale has moved.
  EPIFUSE_FUNCTION void add(Real value, Real* sums, bool first = false) const {
    const Real distance = first ? value : multiply_add(value, scale, -centre * scale);
    sums[0] += distance;
    sums[1] = multiply_add(distance, distance, sums[1]);
  }

  /// Takes the two sums over the row's length.
  EPIFUSE_FUNCTION void take(const Real* averages, bool centred) {
    shift = centred ? averages[0] : 0;
    variance = multiply_add(-shift, shift, averages[1]);
  }

  /// A quicker test than `is_sound`, which it implies.
  EPIFUSE_FUNCTION bool is_plain(Real epsilon) const {
    return shift * shift + (epsilon < tiny ? tiny : 0) <= variance && variance < FloatFormat<Real>::infinity;
  }

  EPIFUSE_FUNCTION bool is_sound(Real epsilon) const {
    return shift * shift <= variance && variance < FloatFormat<Real>::infinity && !vanishes(epsilon);
  }

  /// Prepares another pass and returns true, unless the last one is accepted.
  EPIFUSE_FUNCTION bool improve(Real epsilon) {
    if (is_sound(epsilon)) return false;
    const bool vanishing = vanishes(epsilon);
    if (is_finite(shift)) centre += shift * inverse_scale();
    if (!is_finite(variance)) scale = 1 / far;
    if (vanishing) scale = far;
    return true;
  }

  EPIFUSE_FUNCTION RowState<Real> state(Real epsilon) const {
    const Real up = inverse_scale();
    const Real spread = variance < 0 ? 0 : variance;
    // A variance of 0 needs no scale, which could take epsilon out of range.
    const Real down = spread != 0 ? scale : 1;
    return {centre, shift * up, spread * up * up,
            inverse_root(multiply_add(epsilon * down, down, spread)) * down};
  }

  EPIFUSE_FUNCTION Moments moments(std::int64_t count) const {
    const double up = inverse_scale();
    return {static_cast<double>(count), centre + shift * up, (variance < 0 ? 0 : variance) * up * up};
  }

 private:
  static constexpr bool single = sizeof(Real) == 4;
  /// Over this, the square of any value, summed over a row, is in range.
  static constexpr Real far = static_cast<Real>(single ? 0x1p76 : 0x1p540);
  /// A variance below this has lost bits to underflow.
  static constexpr Real tiny = static_cast<Real>(single ? 0x1p-100 : 0x1p-970);
  /// The square of a mean so small that the row's distances can be multiplied by `far`.
  static constexpr Real small = static_cast<Real>(single ? 0x1p-60 : 0x1p-860);

  static EPIFUSE_FUNCTION bool is_finite(Real x) { return x - x == 0; }

  EPIFUSE_FUNCTION Real inverse_scale() const {
    using Bits = typename FloatFormat<Real>::Bits;
    return bit_cast<Real>(2 * bit_cast<Bits>(Real{1}) - bit_cast<Bits>(scale));
  }

  /// Epsilon does not hide what was lost, and the row is small enough to be scaled up.
  EPIFUSE_FUNCTION bool vanishes(Real epsilon) const {
    return epsilon < tiny && scale == 1 && variance < tiny && (centre + shift) * (centre + shift) < small;
  }
};

/// Measures R rows, and hands them to `finish`. `average(rows, sums, first)` fills two values a row, by
/// `Centring::add` over all its elements and divided by its length. `any(condition)` joins the threads that
/// must go through `average` together. With `Peeled` the first pass is code of its own, free of the centre
/// and the scale.
template <int R, class Real, bool Peeled, class Average, class Any, class Finish>
EPIFUSE_FUNCTION void measure_rows(bool centred, Real epsilon, const Average& average, const Any& any,
                                   const Finish& finish) {
  Centring<Real> rows[R];
  const auto sum = [&](bool first) {
    Real sums[2 * R] = {};
    average(rows, sums, first);
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) rows[r].take(sums + 2 * r, centred);
  };
  if constexpr (Peeled) {
    sum(true);
    bool plain = true;
    EPIFUSE_UNROLL
    for (int r = 0; r < R; ++r) plain &= rows[r].is_plain(epsilon);
    if (!any(!plain)) return finish(rows);
  }
  // Enough to scale, to find the centre, to correct its rounding and to sum about it.
  constexpr int most_passes = 4;
  EPIFUSE_ROLLED
  for (int done = Peeled ? 1 : 0; done < most_passes; ++done) {
    if (done > 0) {
      bool again = false;
      EPIFUSE_UNROLL
      for (int r = 0; r < R; ++r) again |= rows[r].improve(epsilon);
      if (!any(again)) break;
    }
    sum(false);
  }
  finish(rows);
}

}  // namespace epifuse::detail
