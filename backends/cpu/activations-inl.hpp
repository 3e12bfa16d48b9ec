// The activations over arrays, for callers compiled for the same instruction set.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_ACTIVATIONS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_ACTIVATIONS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_ACTIVATIONS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_ACTIVATIONS_INL_HPP
#endif

#include <epifuse/backends/cpu/targets.hpp>

#include <hwy/highway.h>

#include <cstddef>

#include <epifuse/core/algorithms.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {

// out[i] = f(in[i]), times factor[i] unless factor is null. The algorithm must have the form. `out` may equal
// `in` or `factor`. Any alignment and count will do, and an element's bits do not depend on its position.
void activate(Algorithm algorithm, Form form, float alpha, float beta, const float* in, const float* factor,
              float* out, std::size_t count);
void activate(Algorithm algorithm, Form form, double alpha, double beta, const double* in,
              const double* factor, double* out, std::size_t count);

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
