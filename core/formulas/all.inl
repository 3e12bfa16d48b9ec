// Every activation, written once over a value type V: float, double or a SIMD vector.
//
// Include this inside a namespace, after core/algorithms.hpp and core/float_format.hpp, and after a
// vocabulary:
//
//   Lane<V>, Mask<V>          V's element type, and the type of a comparison, which has && and !
//   V(number), + - *          and the six comparisons
//   select(mask, yes, no)
//   may_hold(mask)            false only if the mask is false everywhere. It skips work, and changes no
//   result to_bits, from_bits        the bits are unsigned, and have + & ^ << >> abs, copysign, sqrt round to
//   nearest, ties to even at_most(x, limit)         minimum and maximum that keep a NaN in x at_least(x,
//   limit) fma, has_fma              fused where the machine can; accuracy never relies on it cancelling_fma
//   always keeps the whole product in f32, as 16-bit results near zero need full_divide(a, b)         about
//   half a ULP, for any operands divide(a, b)              the same, if b and 1 / b are normal and the
//   quotient is finite divide_by_one_plus(a, b)  a / (1 + b) for b >= 0, infinities included; 1 / (1 + b) may
//   flush to zero rough_divide(a, b)        2 ULP; 1 / b may flush to zero has_native_exp2<V>        whether
//   there are native_exp2 and native_log2, good to 2 ULP
//
// The bound is 4 ULP from the true value at some input within 2 ULP. That lets the argument of an exponential
// be rounded once or twice, but not where the function is flat, as at the minimum of a GeLU.

// In order of dependency.
// clang-format off
#include <epifuse/core/formulas/basics.inl>
#include <epifuse/core/formulas/coefficients.inl>
#include <epifuse/core/formulas/exponential.inl>
#include <epifuse/core/formulas/logarithm.inl>
#include <epifuse/core/formulas/power.inl>
#include <epifuse/core/formulas/algebraic_activations.inl>
#include <epifuse/core/formulas/smooth_activations.inl>
// clang-format on

// One activation with its parameters. The constructor does the work that does not depend on x, and may run on
// the host for a GPU. A derivative is f' alone: the caller multiplies it by dy.
template <Algorithm A, class V>
struct Formula {
  EPIFUSE_FUNCTION Formula(Lane<V> alpha, Lane<V> beta) : definition(define(alpha, beta)) {}

  template <Form F>
  EPIFUSE_FUNCTION V evaluate(V x) const {
    static_assert(has_form(A, F), "this activation has no such form");
    if constexpr (F == Form::value) {
      return definition.value(x);
    } else if constexpr (F == Form::derivative) {
      return definition.derivative(x);
    } else {
      return definition.derivative_from_output(x);
    }
  }

 private:
  static EPIFUSE_FUNCTION Definition<A, V> define([[maybe_unused]] Lane<V> alpha,
                                                  [[maybe_unused]] Lane<V> beta) {
    if constexpr (parameter_count(A) == 0) {
      return {};
    } else if constexpr (parameter_count(A) == 1) {
      return Definition<A, V>(alpha);
    } else {
      return Definition<A, V>(alpha, beta);
    }
  }

  Definition<A, V> definition;
};
