#include "activations.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <string>

namespace epifuse::reference {
namespace {

using Wide = long double;

constexpr Wide not_a_number = std::numeric_limits<Wide>::quiet_NaN();
constexpr Wide gelu_cubic = 0.044715L;
const Wide gelu_scale = std::sqrt(2 / std::numbers::pi_v<Wide>);

// Wherever a formula here meets zero times infinity, its limit is zero.
Wide product(Wide a, Wide b) { return a == 0 || b == 0 ? 0 : a * b; }

// ln(1 + e^z). At 100 the difference from z is below the precision of any long double.
Wide softplus(Wide z) { return z > 100 ? z : std::log1p(std::exp(z)); }

// (1 + tanh u) / 2 = e^u / (2 cosh u), which does not cancel.
Wide rising_tanh(Wide u) { return u > 100 ? 1 : std::exp(u) / (2 * std::cosh(u)); }

// 1 - tanh^2 u
Wide sech_squared(Wide u) {
  const Wide sech = 1 / std::cosh(u);
  return sech * sech;
}

Wide sigma(Wide z) { return rising_tanh(z / 2); }
Wide normal_cdf(Wide x) { return std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2; }
Wide normal_density(Wide x) { return std::exp(-x * x / 2) * gelu_scale / 2; }
Wide gelu_argument(Wide x) { return gelu_scale * (x + gelu_cubic * x * x * x); }
Wide limited(Wide x, Wide low, Wide high) { return std::fmin(std::fmax(x, low), high); }

Wide power(Wide coefficient, Wide x, Wide exponent) {
  if (x < 0 && exponent != std::trunc(exponent)) return not_a_number;
  return product(coefficient, std::pow(x, exponent));
}

// The rising line of hardsigmoid, compared with its ends before beta is added, which could swallow a tiny x.
struct Ramp {
  Ramp(Wide x, Wide alpha, Wide beta)
      : rise(product(alpha, x)),
        height(limited(rise + beta, 0, 1)),
        below(rise <= -beta),
        above(rise >= 1 - beta) {}

  Wide rise;
  Wide height;
  bool below;
  bool above;
};

Wide value(Algorithm algorithm, Wide x, Wide alpha, Wide beta) {
  switch (algorithm) {
    case Algorithm::relu: return x > 0 ? x : product(alpha, x);
    case Algorithm::elu: return x > 0 ? x : alpha * std::expm1(x);
    case Algorithm::tanh: return std::tanh(x);
    case Algorithm::logistic: return sigma(x);
    case Algorithm::square: return x * x;
    case Algorithm::abs: return std::fabs(x);
    case Algorithm::sqrt: return std::sqrt(x);
    case Algorithm::linear: return product(alpha, x) + beta;
    case Algorithm::soft_relu: return softplus(alpha * x) / alpha;
    case Algorithm::mish: return product(x, std::tanh(softplus(x)));
    case Algorithm::exp: return std::exp(x);
    case Algorithm::log: return std::log(x);
    case Algorithm::gelu_tanh: return product(x, rising_tanh(gelu_argument(x)));
    case Algorithm::gelu_erf: return product(x, normal_cdf(x));
    case Algorithm::swish: return product(x, sigma(product(alpha, x)));
    case Algorithm::clip:
    case Algorithm::clip_v2: return limited(x, alpha, beta);
    case Algorithm::pow: return power(alpha, x, beta);
    case Algorithm::hardsigmoid: return Ramp(x, alpha, beta).height;
    case Algorithm::hardswish: return product(x, Ramp(x, alpha, beta).height);
    case Algorithm::round: return std::isinf(x) ? x : x - std::remainder(x, 1.0L);
  }
  return not_a_number;
}

Wide derivative(Algorithm algorithm, Wide x, Wide alpha, Wide beta) {
  switch (algorithm) {
    case Algorithm::relu: return x > 0 ? 1 : alpha;
    case Algorithm::elu: return x > 0 ? 1 : alpha * std::exp(x);
    case Algorithm::tanh: return sech_squared(x);
    case Algorithm::logistic: return sech_squared(x / 2) / 4;
    case Algorithm::square: return 2 * x;
    case Algorithm::abs: return (x > 0) - (x < 0);
    case Algorithm::sqrt: return 1 / (2 * std::fabs(std::sqrt(x)));
    case Algorithm::linear: return alpha;
    case Algorithm::soft_relu: return sigma(alpha * x);
    case Algorithm::mish: return std::tanh(softplus(x)) + product(x, sigma(x) * sech_squared(softplus(x)));
    case Algorithm::exp: return std::exp(x);
    case Algorithm::log: return 1 / x;
    case Algorithm::gelu_tanh: {
      const Wide u = gelu_argument(x);
      return rising_tanh(u) + product(gelu_scale / 2 * x * (1 + 3 * gelu_cubic * x * x), sech_squared(u));
    }
    case Algorithm::gelu_erf: return normal_cdf(x) + product(x, normal_density(x));
    case Algorithm::swish: {
      const Wide z = product(alpha, x);
      return sigma(z) + product(z, sech_squared(z / 2) / 4);
    }
    case Algorithm::clip: return alpha < x && x <= beta;
    case Algorithm::clip_v2: return alpha < x && x < beta;
    case Algorithm::pow: return power(alpha * beta, x, beta - 1);
    case Algorithm::hardsigmoid: {
      const Ramp ramp(x, alpha, beta);
      return ramp.below || ramp.above ? 0 : alpha;
    }
    case Algorithm::hardswish: {
      const Ramp ramp(x, alpha, beta);
      return ramp.below ? 0 : ramp.above ? 1 : 2 * ramp.rise + beta;
    }
    case Algorithm::round: break;
  }
  return not_a_number;
}

Wide derivative_from_output(Algorithm algorithm, Wide y, Wide alpha, Wide beta) {
  switch (algorithm) {
    case Algorithm::relu: return y > 0 ? 1 : alpha;
    case Algorithm::elu: return y > 0 ? 1 : y + alpha;
    case Algorithm::tanh: return 1 - y * y;
    case Algorithm::logistic: return std::isinf(y) ? -y * y : y - y * y;
    case Algorithm::sqrt: return y == 0 ? std::numeric_limits<Wide>::infinity() : 1 / (2 * y);
    case Algorithm::exp: return y;
    case Algorithm::clip_v2: return alpha < y && y < beta;
    default: return not_a_number;
  }
}

}  // namespace

long double activation(Algorithm algorithm, Form form, long double x, long double alpha, long double beta) {
  if (!has_form(algorithm, form))
    throw std::invalid_argument(std::string(name(algorithm)) + " has no such form");
  if (algorithm == Algorithm::pow && beta == 0) return form == Form::value ? alpha : 0;
  if (std::isnan(x)) return x;
  if (form == Form::value) return value(algorithm, x, alpha, beta);
  if (form == Form::derivative) return derivative(algorithm, x, alpha, beta);
  return derivative_from_output(algorithm, x, alpha, beta);
}

}  // namespace epifuse::reference
