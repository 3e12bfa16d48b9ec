// The instruction sets that Highway compiles for. Every Highway source includes this first, so that they all
// agree: a per-ISA function calls its namesakes in other translation units.
#pragma once

// AVX3, AVX2, SSE4 and the baseline on x86; NEON on Arm. Each further target costs a whole compile for little
// gain, and scalable vectors (SVE, RVV) cannot be members of a struct. An architecture's highest bit is its
// baseline (SSE2, NEON without AES), which older versions of Highway have no name for.
#define HWY_DISABLED_TARGETS                                               \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR | \
     (1LL << HWY_HIGHEST_TARGET_BIT_X86) | (1LL << HWY_HIGHEST_TARGET_BIT_ARM)))

#include <hwy/detect_targets.h>

// A lambda does not inherit the instruction set of the function around it.
#define EPIFUSE_SIMD_LAMBDA HWY_ATTR __attribute__((always_inline))

// Machines too old for AVX2 get less code instead of more speed.
#define EPIFUSE_TUNED_TARGET \
  (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 && !(HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2))

// These convert between f16 and f32 in one instruction.
#if defined(HWY_DISABLE_F16C)
#define EPIFUSE_16_BIT_TARGET 0
#else
#define EPIFUSE_16_BIT_TARGET (EPIFUSE_TUNED_TARGET && (HWY_ARCH_X86 || HWY_ARCH_ARM_A64))
#endif

// An array of vectors stays in registers only if every loop over it is unrolled early.
#define EPIFUSE_UNROLLED _Pragma("GCC unroll 8")
