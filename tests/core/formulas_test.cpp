// The scalar formulas, the functions of epifuse::math, and the table behind them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/math.hpp>

#include "../reference/activations.hpp"
#include "../support/accuracy.hpp"

namespace epifuse {
namespace {

using accuracy::Case;
using accuracy::Format;

constexpr float infinity = std::numeric_limits<float>::infinity();

template <Algorithm A, class Real, Form F = Form::value>
Real evaluate_form(const Case& c, Real x) {
  constexpr auto next = static_cast<Form>(static_cast<int>(F) + 1);
  if constexpr (has_form(A, next)) {
    if (c.form != F) return evaluate_form<A, Real, next>(c, x);
  }
  return detail::evaluate_scalar<A, F>(x, static_cast<Real>(c.alpha), static_cast<Real>(c.beta));
}

template <class Real>
Real evaluate(const Case& c, Real x) {
#define EPIFUSE_ROW(name, ...) evaluate_form<Algorithm::name, Real>,
  constexpr Real (*functions[])(const Case&, Real) = {EPIFUSE_ALGORITHMS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW
  return functions[static_cast<int>(c.algorithm)](c, x);
}

accuracy::Verdict check_shifted(const Case& c, int ulps) {
  const accuracy::Sweep sweep(c, Format::f32, {0.0});
  auto y = static_cast<float>(reference::activation(c.algorithm, c.form, 0, c.alpha, c.beta));
  for (int step = 0; step < ulps; ++step) y = std::nextafter(y, infinity);
  return sweep.check(std::vector<double>{y});
}

template <class Real>
concept HasRoundDerivative = requires(Real x) { math::round_derivative(x); };

template <class... Arguments>
concept ReluTakes = requires(Arguments... arguments) { math::relu(arguments...); };

static_assert(!HasRoundDerivative<float>);
static_assert(ReluTakes<float> && ReluTakes<double, int> && !ReluTakes<int> &&
              !ReluTakes<float, float, float>);

TEST_SUITE("formulas") {
  TEST_CASE("every scalar form meets its error bound in every format") {
    for (const Case& c : accuracy::cases()) {
      for (const Format format : {Format::f16, Format::bf16, Format::f32, Format::f64}) {
        const accuracy::Sweep sweep(c, format);
        std::vector<double> outputs;
        for (const double x : sweep.inputs()) {
          const double y = format == Format::f64 ? evaluate(c, x) : evaluate(c, static_cast<float>(x));
          outputs.push_back(accuracy::round_to(format, y));
        }
        const accuracy::Verdict verdict = sweep.check(outputs);
        CHECK_MESSAGE(verdict.passed, verdict.description);
      }
    }
  }

  TEST_CASE("the error measure fails results that are wrong") {
    const Case logistic{Algorithm::logistic, Form::value, 0, 0};
    CHECK(check_shifted(logistic, 4).passed);
    CHECK_FALSE(check_shifted(logistic, 5).passed);

    const auto passes = [](const Case& c, double x, double y) {
      return accuracy::Sweep(c, Format::f32, {x}).check(std::vector{y}).passed;
    };
    CHECK_FALSE(passes(logistic, 1, std::nan("")));
    CHECK_FALSE(passes(logistic, std::nan(""), 0.5));
    CHECK(passes(logistic, -88, 0));
    CHECK_FALSE(passes(logistic, -87, 0));
    CHECK_FALSE(passes({Algorithm::exp, Form::value, 0, 0}, 88, infinity));
    CHECK_FALSE(passes({Algorithm::clip, Form::derivative, 0, 6}, 6, 0));
    CHECK_FALSE(passes({Algorithm::hardswish, Form::derivative, 0.25, 0.5}, 2, 1.5));
  }

  TEST_CASE("the reference's derivatives are the slopes of its values") {
    constexpr long double step = 0x1p-24L;
    for (const Case& c : accuracy::cases()) {
      if (c.form == Form::value) continue;
      const auto at = [&c](Form form, long double x) {
        return reference::activation(c.algorithm, form, x, c.alpha, c.beta);
      };
      for (const long double x : {-2.3L, -0.4L, 0.2L, 0.9L, 3.7L}) {
        if (std::isnan(at(Form::value, x))) continue;
        const long double slope = (at(Form::value, x + step) - at(Form::value, x - step)) / (2 * step);
        const long double derivative = at(c.form, c.form == Form::derivative ? x : at(Form::value, x));
        CHECK_MESSAGE(std::fabs(derivative - slope) <= 1e-8L * std::max(1.0L, std::fabs(slope)),
                      accuracy::describe(c), " at ", x);
      }
    }
  }

  TEST_CASE_TEMPLATE("tails and infinities give the limit exactly", Real, float, double) {
    for (const Real x : {Real(300), std::numeric_limits<Real>::max(), Real(infinity)}) {
      CHECK(math::gelu_tanh(x) == x);
      CHECK(math::gelu_tanh(-x) == 0);
      CHECK(math::gelu_tanh_derivative(x) == 1);
      CHECK(math::gelu_tanh_derivative(-x) == 0);
      CHECK(math::gelu_erf(x) == x);
      CHECK(math::gelu_erf(-x) == 0);
      CHECK(math::mish(x) == x);
      CHECK(math::swish(x) == x);
      CHECK(math::soft_relu(x) == x);
      CHECK(math::tanh(-x) == -1);
      CHECK(math::logistic(x) == 1);
      CHECK(math::relu(-x) == 0);
      CHECK(math::hardswish(-x) == 0);
    }
    CHECK(math::mish(Real(-infinity)) == 0);
    CHECK(math::swish(Real(-infinity)) == 0);
  }

  TEST_CASE_TEMPLATE("each kink belongs to its documented side", Real, float, double) {
    CHECK(math::relu_derivative(Real(0), 0.25) == 0.25);
    CHECK(math::elu_derivative(Real(0), 2) == 2);
    CHECK(math::abs_derivative(Real(0)) == 0);
    CHECK(math::sqrt_derivative(Real(-0.0)) == infinity);
    CHECK(math::clip_derivative(Real(0)) == 0);
    CHECK(math::clip_derivative(Real(6)) == 1);
    CHECK(math::clip_v2_derivative(Real(6)) == 0);
    CHECK(math::hardsigmoid_derivative(Real(-3)) == 0);
    CHECK(math::hardsigmoid_derivative(Real(3)) == 0);
    CHECK(math::hardswish_derivative(Real(-3)) == 0);
    CHECK(math::hardswish_derivative(Real(3)) == 1);
    CHECK(math::pow_derivative(Real(0), 5, 1) == 5);
    CHECK(math::pow(std::numeric_limits<Real>::quiet_NaN(), 5, 0) == 5);
    CHECK(math::round(Real(2.5)) == 2);
  }

  TEST_CASE("omitted parameters take their defaults") {
    CHECK(math::elu(-infinity) == -1);
    CHECK(math::clip(9.0f) == 6);
    CHECK(math::clip(-9.0f, -2) == -2);
    CHECK(math::linear(3.0, 2) == 6);
    CHECK(math::hardsigmoid(1.5) == 0.75);
    CHECK(math::logistic_derivative_from_output(0.25f) == 0.1875f);
  }

  TEST_CASE("names find their algorithms") {
    for (int index = 0; index < algorithm_count; ++index) {
      const auto algorithm = static_cast<Algorithm>(index);
      CHECK(find_algorithm(name(algorithm)) == algorithm);
    }
    CHECK(find_algorithm("gelu_erf") == Algorithm::gelu_erf);
    CHECK_FALSE(find_algorithm("gelu").has_value());
  }

  TEST_CASE("invalid requests are refused with their reason") {
    const auto reason = [](Algorithm algorithm, Form form, double alpha, double beta) {
      const char* text = detail::refusal(algorithm, form, alpha, beta);
      return std::string(text == nullptr ? "" : text);
    };
    CHECK(reason(static_cast<Algorithm>(algorithm_count), Form::value, 0, 0) == "the algorithm is unknown");
    CHECK(reason(Algorithm::round, Form::derivative, 0, 0) == "it has no derivative");
    CHECK(reason(Algorithm::clip, Form::derivative_from_output, 0, 1) ==
          "it has no derivative from its output");
    CHECK(reason(Algorithm::soft_relu, Form::value, 0, 0) == "alpha must not be 0");
    CHECK(reason(Algorithm::clip, Form::value, 1, 0) == "beta must not be less than alpha");
    CHECK(reason(Algorithm::pow, Form::value, 1, std::nan("")) == "beta must not be NaN");
    CHECK(reason(Algorithm::swish, Form::value, infinity, 0) == "alpha must be finite");
    CHECK(reason(Algorithm::elu, Form::derivative_from_output, -1, 0)
              .starts_with("alpha must not be negative"));
    CHECK(reason(Algorithm::elu, Form::derivative, -1, 0).empty());
    CHECK(reason(Algorithm::clip, Form::value, -infinity, infinity).empty());
    CHECK(reason(Algorithm::tanh, Form::value, std::nan(""), 0).empty());
  }
}

}  // namespace
}  // namespace epifuse
