// One loop for each form of each activation, over whole Vectors. A tail goes through the same loop, as a
// padded copy: that keeps the code small, and an element's bits the same wherever it lies.
#include <epifuse/backends/cpu/targets.hpp>

#include <cstddef>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/activations.cpp"
#include <hwy/foreach_target.h>

#include <epifuse/backends/cpu/activations-inl.hpp>
#include <epifuse/backends/cpu/vocabulary-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

template <class Real>
using Loop = void (*)(Real alpha, Real beta, const Real* in, const Real* factor, Real* out,
                      std::size_t count);

template <Algorithm A, Form F, class Real>
HWY_NOINLINE void loop(Real alpha, Real beta, const Real* in, const Real* factor, Real* out,
                       std::size_t count) {
  using V = simd::Vector<Real>;
  const simd::Formula<A, V> formula(alpha, beta);
  for (std::size_t i = 0; i < count; i += V::size) {
    V y = formula.template evaluate<F>(simd::load(in + i));
    if (factor != nullptr) y = y * simd::load(factor + i);
    simd::store(y, out + i);
  }
}

template <Algorithm A, Form F, class Real>
constexpr Loop<Real> loop_if_any() {
  if constexpr (has_form(A, F)) {
    return loop<A, F, Real>;
  } else {
    return nullptr;
  }
}

#define EPIFUSE_ROW(name, ...)                             \
  {loop_if_any<Algorithm::name, Form::value, Real>(),      \
   loop_if_any<Algorithm::name, Form::derivative, Real>(), \
   loop_if_any<Algorithm::name, Form::derivative_from_output, Real>()},
template <class Real>
constexpr Loop<Real> loops[algorithm_count][3] = {EPIFUSE_ALGORITHMS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW

template <class Real>
void run(Algorithm algorithm, Form form, Real alpha, Real beta, const Real* in, const Real* factor, Real* out,
         std::size_t count) {
  using V = simd::Vector<Real>;
  const Loop<Real> chosen = loops<Real>[static_cast<int>(algorithm)][static_cast<int>(form)];
  const std::size_t tail = count % V::size;
  const std::size_t body = count - tail;
  if (body != 0) chosen(alpha, beta, in, factor, out, body);
  if (tail == 0) return;

  // Ones are in every formula's domain, and on no slow path.
  HWY_ALIGN Real values[V::size];
  HWY_ALIGN Real factors[V::size];
  simd::store(V(1), values);
  simd::store(V(1), factors);
  std::memcpy(values, in + body, tail * sizeof(Real));
  if (factor != nullptr) std::memcpy(factors, factor + body, tail * sizeof(Real));
  chosen(alpha, beta, values, factor != nullptr ? factors : nullptr, values, V::size);
  std::memcpy(out + body, values, tail * sizeof(Real));
}

}  // namespace

void activate(Algorithm algorithm, Form form, float alpha, float beta, const float* in, const float* factor,
              float* out, std::size_t count) {
  run(algorithm, form, alpha, beta, in, factor, out, count);
}

void activate(Algorithm algorithm, Form form, double alpha, double beta, const double* in,
              const double* factor, double* out, std::size_t count) {
  run(algorithm, form, alpha, beta, in, factor, out, count);
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
