// Compiler differences, for code that is shared by the host and the GPUs.
#pragma once

#if defined(__CUDACC__) || defined(__HIPCC__)
#define EPIFUSE_GPU_COMPILER 1
#define EPIFUSE_FUNCTION __attribute__((host)) __attribute__((device)) inline __attribute__((always_inline))
#else
#define EPIFUSE_FUNCTION inline
#endif

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define EPIFUSE_DEVICE_PASS 1
#define EPIFUSE_UNROLL _Pragma("unroll")
#define EPIFUSE_ROLLED _Pragma("unroll 1")
#else
#define EPIFUSE_UNROLL
#define EPIFUSE_ROLLED
#endif
