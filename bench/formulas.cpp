#include "formulas.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace epifuse::bench {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::log1p(std::exp(x)); }
double indicator(bool condition) { return condition ? 1 : 0; }

Evaluation times_x(double x, const Evaluation& gate) {
  return {x * gate.value, gate.value + x * gate.derivative};
}

Evaluation tanh_of(double inner, double inner_derivative) {
  const double t = std::tanh(inner);
  return {t, (1 - t * t) * inner_derivative};
}

Evaluation sigmoid_of(double slope, double x) {
  const double s = sigmoid(slope * x);
  return {s, slope * s * (1 - s)};
}

Evaluation ramp(double slope, double u) {
  return {std::clamp(u, 0.0, 1.0), slope * indicator(u > 0 && u < 1)};
}

}  // namespace

Evaluation evaluate(const Step& activation, double x) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const double a = activation.alpha;
  const double b = activation.beta;
  switch (activation.algorithm) {
    case Algorithm::relu: return x > 0 ? Evaluation{x, 1} : Evaluation{a * x, a};
    case Algorithm::elu: return x > 0 ? Evaluation{x, 1} : Evaluation{a * std::expm1(x), a * std::exp(x)};
    case Algorithm::tanh: return tanh_of(x, 1);
    case Algorithm::logistic: return sigmoid_of(1, x);
    case Algorithm::square: return {x * x, 2 * x};
    case Algorithm::abs: return {std::abs(x), indicator(x > 0) - indicator(x < 0)};
    case Algorithm::sqrt: return {std::sqrt(x), 0.5 / std::sqrt(x)};
    case Algorithm::linear: return {a * x + b, a};
    case Algorithm::soft_relu: return {softplus(a * x) / a, sigmoid(a * x)};
    case Algorithm::mish: return times_x(x, tanh_of(softplus(x), sigmoid(x)));
    case Algorithm::exp: return {std::exp(x), std::exp(x)};
    case Algorithm::log: return {std::log(x), 1 / x};
    case Algorithm::gelu_tanh: {
      const double k = sqrt2 * inv_sqrtpi;
      const double cubic = 0.044715 * x * x;
      const Evaluation t = tanh_of(k * x * (1 + cubic), k * (1 + 3 * cubic));
      return times_x(x, {(1 + t.value) / 2, t.derivative / 2});
    }
    case Algorithm::gelu_erf:
      return times_x(x, {std::erfc(-x / sqrt2) / 2, std::exp(-x * x / 2) * inv_sqrtpi / sqrt2});
    case Algorithm::swish: return times_x(x, sigmoid_of(a, x));
    case Algorithm::clip: return {std::clamp(x, a, b), indicator(x > a && x <= b)};
    case Algorithm::clip_v2: return {std::clamp(x, a, b), indicator(x > a && x < b)};
    case Algorithm::pow: return {a * std::pow(x, b), a * b * std::pow(x, b - 1)};
    case Algorithm::hardsigmoid: return ramp(a, a * x + b);
    case Algorithm::hardswish: return times_x(x, ramp(a, a * x + b));
    case Algorithm::round: return {std::nearbyint(x), 0};
  }
  return {NAN, NAN};
}

}  // namespace epifuse::bench
