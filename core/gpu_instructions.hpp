// Single GPU instructions, for the device pass only.
//
// The approximations treat subnormal inputs and results as zero. NVIDIA documents 2 ULP for exp2, 1 ULP for
// reciprocal, 2^-23 relative for sqrt and 2^-22.9 for rsqrt; log2 has 2 ULP, but only 2^-22 absolute between
// 1/2 and 2. AMD documents 1 ULP for each. The f64 reciprocal is a seed of about 20 bits.
#pragma once

#include <epifuse/core/config.hpp>

#ifdef EPIFUSE_DEVICE_PASS
namespace epifuse::detail::instruction {

#ifdef __HIP_DEVICE_COMPILE__
// Older compilers have no builtins of these names, and turn the standard ones into the bare instructions.
#if __has_builtin(__builtin_amdgcn_exp2f)
EPIFUSE_FUNCTION float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
EPIFUSE_FUNCTION float log2(float x) { return __builtin_amdgcn_logf(x); }
#else
EPIFUSE_FUNCTION float exp2(float x) { return __builtin_exp2f(x); }
EPIFUSE_FUNCTION float log2(float x) { return __builtin_log2f(x); }
#endif
EPIFUSE_FUNCTION float sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
EPIFUSE_FUNCTION float rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
EPIFUSE_FUNCTION float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
EPIFUSE_FUNCTION double reciprocal(double x) { return __builtin_amdgcn_rcp(x); }
#else
#define EPIFUSE_PTX(Real, name, opcode, constraint)             \
  EPIFUSE_FUNCTION Real name(Real x) {                          \
    Real y;                                                     \
    asm(opcode " %0, %1;" : "=" constraint(y) : constraint(x)); \
    return y;                                                   \
  }
EPIFUSE_PTX(float, exp2, "ex2.approx.ftz.f32", "f")
EPIFUSE_PTX(float, log2, "lg2.approx.ftz.f32", "f")
EPIFUSE_PTX(float, sqrt, "sqrt.approx.ftz.f32", "f")
EPIFUSE_PTX(float, rsqrt, "rsqrt.approx.ftz.f32", "f")
EPIFUSE_PTX(float, reciprocal, "rcp.approx.ftz.f32", "f")
EPIFUSE_PTX(double, reciprocal, "rcp.approx.ftz.f64", "d")
#undef EPIFUSE_PTX

#if __CUDA_ARCH__ >= 800
#define EPIFUSE_HAS_NAN_MIN_MAX 1
EPIFUSE_FUNCTION float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
EPIFUSE_FUNCTION float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif
#endif

}  // namespace epifuse::detail::instruction
#endif
