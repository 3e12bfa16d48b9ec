// The activations: their names, parameters, forms and restrictions, all from one table.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <epifuse/core/config.hpp>

// Columns: name, parameter count, default alpha, default beta, the last Form it has, its Restriction.
// clang-format off
#define EPIFUSE_ALGORITHM_TABLE(ROW, X)                                                 \
  ROW(X, relu,        1, 0.0,       0.0, derivative_from_output, output_keeps_sign)     \
  ROW(X, elu,         1, 1.0,       0.0, derivative_from_output, output_keeps_sign)     \
  ROW(X, tanh,        0, 0.0,       0.0, derivative_from_output, none)                  \
  ROW(X, logistic,    0, 0.0,       0.0, derivative_from_output, none)                  \
  ROW(X, square,      0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, abs,         0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, sqrt,        0, 0.0,       0.0, derivative_from_output, none)                  \
  ROW(X, linear,      2, 1.0,       0.0, derivative,             none)                  \
  ROW(X, soft_relu,   1, 1.0,       0.0, derivative,             nonzero_alpha)         \
  ROW(X, mish,        0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, exp,         0, 0.0,       0.0, derivative_from_output, none)                  \
  ROW(X, log,         0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, gelu_tanh,   0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, gelu_erf,    0, 0.0,       0.0, derivative,             none)                  \
  ROW(X, swish,       1, 1.0,       0.0, derivative,             none)                  \
  ROW(X, clip,        2, 0.0,       6.0, derivative,             ordered_bounds)        \
  ROW(X, clip_v2,     2, 0.0,       6.0, derivative_from_output, ordered_bounds)        \
  ROW(X, pow,         2, 1.0,       1.0, derivative,             none)                  \
  ROW(X, hardsigmoid, 2, 1.0 / 6.0, 0.5, derivative,             none)                  \
  ROW(X, hardswish,   2, 1.0 / 6.0, 0.5, derivative,             none)                  \
  ROW(X, round,       0, 0.0,       0.0, value,                  none)
// clang-format on

#define EPIFUSE_ALGORITHM_SIGNATURE(X, name, count, alpha, beta, ...) X(name, count, alpha, beta)

// Expands X(name, parameter_count, default_alpha, default_beta) once for each activation.
#define EPIFUSE_ALGORITHMS(X) EPIFUSE_ALGORITHM_TABLE(EPIFUSE_ALGORITHM_SIGNATURE, X)

namespace epifuse {

#define EPIFUSE_ROW(name, ...) name,
enum class Algorithm : std::uint8_t { EPIFUSE_ALGORITHMS(EPIFUSE_ROW) };
#undef EPIFUSE_ROW

#define EPIFUSE_ROW(...) +1
inline constexpr int algorithm_count = 0 EPIFUSE_ALGORITHMS(EPIFUSE_ROW);
#undef EPIFUSE_ROW

// f(x), f'(x), or f'(x) given y = f(x). An activation that has a form also has those before it.
enum class Form : std::uint8_t { value, derivative, derivative_from_output };

namespace detail {

enum class Restriction : std::uint8_t {
  none,
  nonzero_alpha,
  ordered_bounds,     // alpha <= beta, and either may be infinite
  output_keeps_sign,  // the derivative from the output needs alpha >= 0
};

struct AlgorithmRow {
  int parameter_count = 0;
  double default_alpha = 0;
  double default_beta = 0;
  Form last_form = Form::value;
  Restriction restriction = Restriction::none;
};

// A switch, because device code cannot index a host array.
EPIFUSE_FUNCTION constexpr AlgorithmRow row_of(Algorithm algorithm) {
  switch (algorithm) {
#define EPIFUSE_ROW(unused, name, count, alpha, beta, last_form, restriction) \
  case Algorithm::name: return {count, alpha, beta, Form::last_form, Restriction::restriction};
    EPIFUSE_ALGORITHM_TABLE(EPIFUSE_ROW, )
#undef EPIFUSE_ROW
  }
  return {};
}

// Null for a valid request, else the reason as a clause, such as "alpha must not be 0".
const char* refusal(Algorithm algorithm, Form form, double alpha, double beta);

}  // namespace detail

EPIFUSE_FUNCTION constexpr bool has_form(Algorithm algorithm, Form form) {
  return form <= detail::row_of(algorithm).last_form;
}

// 0: none; 1: alpha; 2: alpha and beta. The others are ignored.
EPIFUSE_FUNCTION constexpr int parameter_count(Algorithm algorithm) {
  return detail::row_of(algorithm).parameter_count;
}

EPIFUSE_FUNCTION constexpr double default_alpha(Algorithm algorithm) {
  return detail::row_of(algorithm).default_alpha;
}

EPIFUSE_FUNCTION constexpr double default_beta(Algorithm algorithm) {
  return detail::row_of(algorithm).default_beta;
}

// The enumerator's spelling, or "unknown" for a value outside the enumeration.
const char* name(Algorithm algorithm);

std::optional<Algorithm> find_algorithm(std::string_view name);

}  // namespace epifuse
