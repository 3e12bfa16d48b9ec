// Dropout's threshold and scale, and the scalar form of its generator.
#pragma once

#include <cstdint>

#include <epifuse/core/steps.hpp>

namespace epifuse::detail {

/// What follows from the probability of dropping. A p outside [0, 1] can only come from device memory, where
/// no check sees it: then nothing is kept, and every result is NaN.
template <class Real>
struct DropoutRule {
  /// An element is kept if `keeps_any` and its word is at least this.
  std::uint32_t least_kept;
  bool keeps_any;
  /// What a kept element is multiplied by, and what a dropped one becomes.
  Real scale;
  Real dropped;

  EPIFUSE_FUNCTION explicit DropoutRule(float p) : keeps_any(p >= 0 && p < 1) {
    // Scaling by a power of two is exact, so f32 is enough for ceil(p * 2^32).
    least_kept = keeps_any ? static_cast<std::uint32_t>(__builtin_ceilf(p * 0x1p32F)) : 0;
    scale = keeps_any ? 1 / (1 - static_cast<Real>(p)) : 0;
    dropped = keeps_any || p == 1 ? Real{0} : static_cast<Real>(bit_cast<float>(0x7fc00000U));
  }
};

namespace scalar {

EPIFUSE_FUNCTION void multiply_wide(std::uint32_t a, std::uint32_t b, std::uint32_t& high,
                                    std::uint32_t& low) {
#if defined(__CUDA_ARCH__)
  // Left to itself nvcc sometimes takes two multiplications for this.
  asm("{ .reg .u64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }"
      : "=r"(low), "=r"(high)
      : "r"(a), "r"(b));
#else
  const std::uint64_t product = std::uint64_t{a} * b;
  high = static_cast<std::uint32_t>(product >> 32);
  low = static_cast<std::uint32_t>(product);
#endif
}

#include <epifuse/core/philox.inl>

}  // namespace scalar
}  // namespace epifuse::detail
