#include "reference/bounded.hpp"

#include "reference/activations.hpp"

namespace epifuse::reference {
namespace {

bool holds(BinaryOp op, double a, double b) {
  switch (op) {
    case BinaryOp::ge: return a >= b;
    case BinaryOp::gt: return a > b;
    case BinaryOp::le: return a <= b;
    case BinaryOp::lt: return a < b;
    case BinaryOp::eq: return a == b;
    default: return a != b;
  }
}

/// Whether rounding could change the order of the two.
bool too_close(Bounded a, Bounded b) {
  return Bounded{a.value - b.value, a.error + b.error}.straddles_zero();
}

/// Whether its kinks are at inputs that are compared as they are, with no arithmetic before.
bool has_exact_kinks(Algorithm algorithm) {
  return algorithm == Algorithm::relu || algorithm == Algorithm::abs || algorithm == Algorithm::clip ||
         algorithm == Algorithm::clip_v2 || algorithm == Algorithm::round;
}

}  // namespace

Bounded Arithmetic::binary(BinaryOp op, Bounded a, Bounded b) const {
  if (!a.known() || !b.known()) return unknown;
  switch (op) {
    case BinaryOp::add: return add(a, b);
    case BinaryOp::sub: return subtract(a, b);
    case BinaryOp::mul: return multiply(a, b);
    case BinaryOp::div: return divide(a, b);
    case BinaryOp::min:
    case BinaryOp::max: {
      if (std::isnan(a.value) || std::isnan(b.value)) return {not_a_number};
      const Bounded chosen = (a.value < b.value) == (op == BinaryOp::min) ? a : b;
      return too_close(a, b) ? Bounded{chosen.value, std::max(a.error, b.error)} : chosen;
    }
    case BinaryOp::prelu: {
      const Bounded product = multiply(a, b);
      if (!a.straddles_zero()) return a.value > 0 ? a : product;
      if (!std::isfinite(product.value)) return unknown;
      return {0, std::max(2 * a.error, std::abs(product.value) + product.error)};
    }
    default: return too_close(a, b) ? Bounded{0.5, 0.5} : Bounded{holds(op, a.value, b.value) ? 1.0 : 0.0};
  }
}

Bounded Arithmetic::inverse_root(Bounded x) const {
  if (std::isnan(x.value)) return x;
  if (x.value - x.error < smallest()) return unknown;
  const double value = 1 / std::sqrt(x.value);
  return loosen({value, 1 / std::sqrt(x.value - x.error) - value}, 4);
}

Bounded Arithmetic::activation(Algorithm algorithm, Form form, Bounded x, double alpha, double beta,
                               double ulps) const {
  // Over a short interval each function strays furthest at an end. Over a long one it may not.
  if (x.error > 0.01 * std::max(std::abs(x.value), 1.0)) return unknown;
  const bool has_pole =
      algorithm == Algorithm::log || algorithm == Algorithm::sqrt || algorithm == Algorithm::pow;
  if (has_pole && x.straddles_zero()) return unknown;
  if (!has_exact_kinks(algorithm)) x = loosen(x, 2);
  if (!x.known()) return unknown;

  const auto at = [&](long double input) {
    return reference::activation(algorithm, form, input, alpha, beta);
  };
  const long double centre = at(x.value);
  // The sign of a zero is free, and so is that of a pole there.
  if (x.value == 0 && std::isinf(centre) && (algorithm != Algorithm::log || form != Form::value))
    return unknown;
  long double spread = 0;
  if (x.error > 0) {
    for (const long double reach : {-x.error, x.error}) {
      const long double end = at(x.value + reach);
      if (end == centre || (std::isnan(end) && std::isnan(centre))) continue;
      if (!std::isfinite(end) || !std::isfinite(centre)) return unknown;
      spread = std::max(spread, std::abs(end - centre));
    }
  }
  if (!std::isfinite(centre)) return {static_cast<double>(centre)};
  long double error = spread + ulps * epsilon() * (std::abs(centre) + spread);
  // A result below the smallest normal number may be flushed to zero.
  if ((centre != 0 || spread != 0) && std::abs(centre) - error < smallest()) error += smallest();
  return limit({static_cast<double>(centre), static_cast<double>(error)});
}

}  // namespace epifuse::reference
