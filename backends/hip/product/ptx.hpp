// NVIDIA's instructions for matrix products, from sm_80 on. A lane's number is 4 g + t.
#pragma once

#include <type_traits>

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/storage.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define EPIFUSE_HAS_MMA 1

namespace epifuse::detail::hip::ptx {

EPIFUSE_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts a copy of 4, 8 or 16 bytes to shared memory, or of zeros, with nothing read, if it is not `wanted`.
template <int Bytes>
EPIFUSE_DEVICE void start_copy(void* to, const void* from, bool wanted) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(wanted ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), "l"(from),
                 "n"(Bytes), "r"(wanted ? Bytes : 0)
                 : "memory");
  }
}

/// Waits for all copies that this thread has started.
EPIFUSE_DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Four matrices of 8 x 8 halves. Lane 8 j + r names row r of matrix j, and word j receives elements 2 t and
/// 2 t + 1 of its row g, or if `Transposed` of its column g.
template <bool Transposed>
EPIFUSE_DEVICE void load_matrices(const void* row, std::uint32_t (&words)[4]) {
#define EPIFUSE_LOAD(form)                                                                \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
               : "r"(shared_address(row))                                                 \
               : "memory")
  if constexpr (Transposed) {
    EPIFUSE_LOAD(".trans");
  } else {
    EPIFUSE_LOAD("");
  }
#undef EPIFUSE_LOAD
}

EPIFUSE_DEVICE std::uint32_t round_to_tf32(float value) {
  std::uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

/// c += a b, for 16 x 8 results and 32 bytes of k. Factors of type float are TF32.
template <class A, class B, class Sum>
EPIFUSE_DEVICE void multiply(const std::uint32_t* a, const std::uint32_t* b, Sum (&c)[4]) {
#define EPIFUSE_MMA(shape, types, sum)                                            \
  asm volatile("mma.sync.aligned." shape ".row.col." types                        \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<A, Half>) {
    EPIFUSE_MMA("m16n8k16", "f32.f16.f16.f32", "+f");
  } else if constexpr (std::is_same_v<A, BFloat16>) {
    EPIFUSE_MMA("m16n8k16", "f32.bf16.bf16.f32", "+f");
  } else if constexpr (std::is_same_v<A, float>) {
    EPIFUSE_MMA("m16n8k8", "f32.tf32.tf32.f32", "+f");
  } else if constexpr (std::is_signed_v<A> && std::is_signed_v<B>) {
    EPIFUSE_MMA("m16n8k32", "s32.s8.s8.s32", "+r");
  } else if constexpr (std::is_signed_v<A>) {
    EPIFUSE_MMA("m16n8k32", "s32.s8.u8.s32", "+r");
  } else if constexpr (std::is_signed_v<B>) {
    EPIFUSE_MMA("m16n8k32", "s32.u8.s8.s32", "+r");
  } else {
    EPIFUSE_MMA("m16n8k32", "s32.u8.u8.s32", "+r");
  }
#undef EPIFUSE_MMA
}

template <class A, class B>
EPIFUSE_DEVICE void multiply(const double* a, const double* b, double (&c)[4]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
  EPIFUSE_UNROLL
  for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c[2 * half]), "+d"(c[2 * half + 1])
                 : "d"(a[half]), "d"(b[0]));
  }
#endif
}

}  // namespace epifuse::detail::hip::ptx

#endif
