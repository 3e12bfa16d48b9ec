#include <epifuse/backends/cpu/targets.hpp>

#include <epifuse/core/scalar_math.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/activations.cpp"
#include <hwy/foreach_target.h>

#include <epifuse/backends/cpu/activations-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

template <Algorithm A, class Real>
void loop(Form form, Real alpha, Real beta, const Real* in, const Real* factor, Real* out,
          std::size_t count) {
  const scalar::Formula<A, Real> f(alpha, beta);
  for (std::size_t i = 0; i < count; ++i) {
    const Real y = form == Form::value        ? f.template evaluate<Form::value>(in[i])
                   : form == Form::derivative ? f.template evaluate<Form::derivative>(in[i])
                                              : f.template evaluate<Form::derivative_from_output>(in[i]);
    out[i] = factor ? y * factor[i] : y;
  }
}

}  // namespace

#define EPIFUSE_ROW(name, ...) \
  case Algorithm::name: return loop<Algorithm::name>(form, alpha, beta, in, factor, out, count);
void activate(Algorithm algorithm, Form form, float alpha, float beta, const float* in, const float* factor,
              float* out, std::size_t count) {
  switch (algorithm) { EPIFUSE_ALGORITHMS(EPIFUSE_ROW) }
}
void activate(Algorithm algorithm, Form form, double alpha, double beta, const double* in,
              const double* factor, double* out, std::size_t count) {
  switch (algorithm) { EPIFUSE_ALGORITHMS(EPIFUSE_ROW) }
}
#undef EPIFUSE_ROW

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
