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

#include <epifuse/backends/cpu/kernels.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {

// The algorithm must have the form, and the output may be any of the inputs. Any alignment and extent will
// do, and an element's bits do not depend on its position.
void run_elements(Extent extent, const ElementRun<float>& run, const Sink<float>& out);
void run_elements(Extent extent, const ElementRun<double>& run, const Sink<double>& out);
#if EPIFUSE_16_BIT_TARGET
void run_elements(Extent extent, const ElementRun<Half>& run, const Sink<Half>& out);
void run_elements(Extent extent, const ElementRun<BFloat16>& run, const Sink<BFloat16>& out);
#endif

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
