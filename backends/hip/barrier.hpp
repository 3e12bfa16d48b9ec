// A barrier in shared memory that counts arrivals and the bytes of copies (NVIDIA, from Hopper on).
#pragma once

#include <epifuse/backends/hip/product/ptx.hpp>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define EPIFUSE_HAS_BARRIERS 1

namespace epifuse::detail::hip {

/// A phase ends when all arrivals and all expected bytes have come. Phases alternate in parity, from 0.
struct Barrier {
  static constexpr int bytes = 8;
  std::uint32_t address;

  /// One thread calls this, before a barrier of the block or the cluster.
  EPIFUSE_DEVICE void open(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  /// Shows the barriers that this thread has opened to the copy engine and to the cluster.
  static EPIFUSE_DEVICE void publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

  EPIFUSE_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  EPIFUSE_DEVICE void arrive_and_expect(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(count)
                 : "memory");
  }

  /// Waits for the end of the phase with this parity. The one before the first counts as ended.
  EPIFUSE_DEVICE void await(int parity) const {
    unsigned done = 0;
    while (done == 0) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(address), "r"(parity)
          : "memory");
    }
  }
};

}  // namespace epifuse::detail::hip

#endif
