// Arithmetic in f64 that carries a bound on how far a correct implementation's result may be from it. Where
// rounding could send a value to either side of a step, a pole or an overflow, the bound covers both sides.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <epifuse/core/steps.hpp>

namespace epifuse::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A value that is not finite has no error: the result must be that infinity, or NaN.
struct Bounded {
  double value = 0;
  double error = 0;

  bool known() const { return error != infinity; }
  /// Whether rounding could have changed its sign.
  bool straddles_zero() const { return error > 0 && std::abs(value) <= error; }
};

/// Any result is right, NaN included.
inline constexpr Bounded unknown = {0, infinity};

class Arithmetic {
 public:
  /// `wide` is an f64 pipeline.
  explicit Arithmetic(bool wide) : wide_(wide) {}

  bool wide() const { return wide_; }
  /// Twice the unit roundoff, which leaves room for this reference's own rounding.
  double epsilon() const { return wide_ ? 0x1p-52 : 0x1p-23; }
  double largest() const {
    return wide_ ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  }
  double smallest() const {
    return wide_ ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  }

  /// A number as the pipeline holds it.
  Bounded held(double value) const { return {wide_ ? value : static_cast<float>(value)}; }

  /// Allows for so many more roundings.
  Bounded loosen(Bounded x, double roundings) const {
    if (!std::isfinite(x.value) || !x.known()) return x;
    return limit({x.value, x.error + roundings * epsilon() * std::abs(x.value)});
  }

  Bounded add(Bounded a, Bounded b) const {
    if (!a.known() || !b.known()) return unknown;
    if (!std::isfinite(a.value) || !std::isfinite(b.value)) return {a.value + b.value};
    return round(a.value + b.value, a.error + b.error, false);
  }

  Bounded subtract(Bounded a, Bounded b) const { return add(a, {-b.value, b.error}); }

  Bounded multiply(Bounded a, Bounded b) const {
    if (!a.known() || !b.known()) return unknown;
    if (!std::isfinite(a.value) || !std::isfinite(b.value)) {
      const bool infinite = std::isinf(a.value) || std::isinf(b.value);
      return infinite && (a.straddles_zero() || b.straddles_zero()) ? unknown : Bounded{a.value * b.value};
    }
    const double error = std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error;
    return round(a.value * b.value, error, !is_zero(a) && !is_zero(b));
  }

  Bounded divide(Bounded a, Bounded b) const {
    // The sign of a zero is free, and so is that of a quotient by it.
    if (!a.known() || std::abs(b.value) <= b.error) return unknown;
    const double value = a.value / b.value;
    if (!std::isfinite(a.value) || !std::isfinite(b.value)) return {value};
    return round(value, (a.error + std::abs(value) * b.error) / (std::abs(b.value) - b.error), !is_zero(a));
  }

  Bounded binary(BinaryOp op, Bounded a, Bounded b) const;

  /// 1 / sqrt(x).
  Bounded inverse_root(Bounded x) const;

  /// `ulps` is the error that the activation itself may have.
  Bounded activation(Algorithm algorithm, Form form, Bounded x, double alpha, double beta, double ulps) const;

  /// Sends what must overflow to infinity, and what may to `unknown`.
  Bounded limit(Bounded x) const {
    if (std::abs(x.value) + x.error <= largest()) return x;
    return std::abs(x.value) - x.error > 2 * largest() ? Bounded{x.value * infinity} : unknown;
  }

 private:
  static bool is_zero(Bounded x) { return x.value == 0 && x.error == 0; }

  Bounded round(double value, double error, bool may_underflow) const {
    if (!wide_ && error == 0 && value == static_cast<float>(value)) return {value};
    const bool tiny = may_underflow && std::abs(value) < smallest();
    return limit({value, error + epsilon() * (std::abs(value) + error + (tiny ? smallest() : 0))});
  }

  bool wide_;
};

}  // namespace epifuse::reference
