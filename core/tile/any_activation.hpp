// Activations that are chosen at run time, over a tile's values.
#pragma once

#include <epifuse/core/scalar_math.hpp>

namespace epifuse::detail {

template <Algorithm A, Form F, int N, class Real>
EPIFUSE_FUNCTION void evaluate_all(Real alpha, Real beta, Real (&values)[N]) {
  if constexpr (has_form(A, F)) {
    const scalar::Formula<A, Real> formula(alpha, beta);
    EPIFUSE_UNROLL
    for (int k = 0; k < N; ++k) values[k] = formula.template evaluate<F>(values[k]);
  }
}

template <int N, class Real>
EPIFUSE_FUNCTION void evaluate_any(unsigned algorithm, unsigned form, Real alpha, Real beta,
                                   Real (&values)[N]) {
  switch (3 * algorithm + form) {
#define EPIFUSE_CASE(name, form)                                                       \
  case 3 * static_cast<unsigned>(Algorithm::name) + static_cast<unsigned>(Form::form): \
    evaluate_all<Algorithm::name, Form::form>(alpha, beta, values);                    \
    break;
#define EPIFUSE_ROW(name, ...) \
  EPIFUSE_CASE(name, value) EPIFUSE_CASE(name, derivative) EPIFUSE_CASE(name, derivative_from_output)
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
#undef EPIFUSE_CASE
    default: break;
  }
}

template <int N, class Real>
EPIFUSE_FUNCTION void activate_any(unsigned algorithm, Real alpha, Real beta, Real (&values)[N]) {
  switch (static_cast<Algorithm>(algorithm)) {
#define EPIFUSE_ROW(name, ...) \
  case Algorithm::name: evaluate_all<Algorithm::name, Form::value>(alpha, beta, values); break;
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
  }
}

/// A kernel that holds every formula unrolls each over this many values only.
template <class Real>
inline constexpr int formula_batch = sizeof(Real) == 4 ? 8 : 2;

/// Calls evaluate(batch) on all values, a batch at a time, in a loop that is not unrolled. Registers cannot
/// be indexed, so the values rotate past it. If `evaluate` returns false, it has dealt with all of them.
template <int N, class Real, class Evaluate>
EPIFUSE_FUNCTION void rotate_through(Real (&values)[N], const Evaluate& evaluate) {
  constexpr int size = N < formula_batch<Real> ? N : formula_batch<Real>;
  static_assert(N % size == 0);
  EPIFUSE_ROLLED
  for (int done = 0; done < N; done += size) {
    Real batch[size];
    EPIFUSE_UNROLL
    for (int k = 0; k < size; ++k) batch[k] = values[k];
    if (!evaluate(batch)) return;
    EPIFUSE_UNROLL
    for (int i = 0; i < N; ++i) values[i] = i + size < N ? values[(i + size) % N] : batch[i % size];
  }
}

/// Calls visit(index) with the index, from `First` up to `Last`, as a constant.
template <int First, int Last, class Visit>
EPIFUSE_FUNCTION void visit_constant(int index, const Visit& visit) {
  constexpr int middle = (First + Last + 1) / 2;
  if constexpr (First == Last) {
    visit(std::integral_constant<int, First>{});
  } else if (index < middle) {
    visit_constant<First, middle - 1>(index, visit);
  } else {
    visit_constant<middle, Last>(index, visit);
  }
}

/// As `rotate_through`, for so many values that a jump to the code that moves one batch costs less.
template <int N, class Real, class Evaluate>
EPIFUSE_FUNCTION void step_through(Real (&values)[N], const Evaluate& evaluate) {
  constexpr int size = formula_batch<Real>;
  Real batch[size];
  EPIFUSE_UNROLL
  for (int k = 0; k < size; ++k) batch[k] = values[k];
  EPIFUSE_ROLLED
  for (int done = 0; done < N / size; ++done) {
    evaluate(batch);
    visit_constant<0, N / size - 1>(done, [&](auto index) {
      constexpr int first = decltype(index)::value * size;
      EPIFUSE_UNROLL
      for (int k = 0; k < size; ++k) {
        values[first + k] = batch[k];
        batch[k] = values[(first + size + k) % N];
      }
    });
  }
}

/// As `activate_any`, in less code: only the activations that most layers have are unrolled over the tile.
template <int N, class Real>
EPIFUSE_FUNCTION void activate_layer(Algorithm algorithm, Real alpha, Real beta, Real (&values)[N]) {
  if (algorithm == Algorithm::relu && alpha == 0) {
    // Without a slope the formula comes to this, in a third of the instructions.
    EPIFUSE_UNROLL
    for (Real& value : values) value = scalar::at_least(value, Real{0});
    return;
  }
  if constexpr (sizeof(Real) == 4) {
    if (algorithm == Algorithm::gelu_tanh)
      return evaluate_all<Algorithm::gelu_tanh, Form::value>(alpha, beta, values);
  }
  const auto activate = [&](auto& batch) {
    activate_any(static_cast<unsigned>(algorithm), alpha, beta, batch);
    return true;
  };
  if constexpr (N > 32) {
    step_through(values, activate);
  } else {
    rotate_through(values, activate);
  }
}

}  // namespace epifuse::detail
