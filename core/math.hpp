// The activations as functions of one float or double, callable on the host and inside Kokkos kernels.
//
//   math::gelu_tanh(x)    math::elu_derivative(x, alpha)    math::tanh_derivative_from_output(y)
//
// Each takes as many parameters as its activation has, and those left out take their defaults. Parameters are
// not checked here. A form that an activation lacks, such as round_derivative, does not compile.
#pragma once

#include <concepts>
#include <type_traits>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/config.hpp>
#include <epifuse/core/scalar_math.hpp>

namespace epifuse::detail {

template <Algorithm A, Form F, class Real, class... Parameters>
concept ScalarCall =
    (std::same_as<Real, float> || std::same_as<Real, double>) && has_form(A, F) &&
    int{sizeof...(Parameters)} <= parameter_count(A) && (std::is_arithmetic_v<Parameters> && ...);

template <Algorithm A, Form F, class Real>
EPIFUSE_FUNCTION Real evaluate_scalar(Real x, Real alpha = static_cast<Real>(default_alpha(A)),
                                      Real beta = static_cast<Real>(default_beta(A))) {
  return scalar::Formula<A, Real>(alpha, beta).template evaluate<F>(x);
}

}  // namespace epifuse::detail

namespace epifuse::math {

#define EPIFUSE_SCALAR_FORM(function, algorithm, form)                                                     \
  template <class Real, class... Parameters>                                                               \
    requires detail::ScalarCall<Algorithm::algorithm, Form::form, Real, Parameters...>                     \
  EPIFUSE_FUNCTION Real function(Real x, Parameters... parameters) {                                       \
    return detail::evaluate_scalar<Algorithm::algorithm, Form::form>(x, static_cast<Real>(parameters)...); \
  }
#define EPIFUSE_ROW(name, ...)                             \
  EPIFUSE_SCALAR_FORM(name, name, value)                   \
  EPIFUSE_SCALAR_FORM(name##_derivative, name, derivative) \
  EPIFUSE_SCALAR_FORM(name##_derivative_from_output, name, derivative_from_output)
EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
#undef EPIFUSE_SCALAR_FORM

}  // namespace epifuse::math
