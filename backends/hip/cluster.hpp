// Passing values between the blocks of a cluster (NVIDIA, from Hopper on). Elsewhere no kernel is launched
// with clusters, and these do nothing.
//
// A block pushes its values into the others' shared memory, and each store counts towards a barrier there.
// The cluster-wide barrier would be simpler, but it waits for all earlier stores and empties the L1 cache.
#pragma once

#include <epifuse/backends/hip/runtime.hpp>

namespace epifuse::detail::hip {

/// Two barriers in shared memory, which successive exchanges take in turn.
class Mailbox {
 public:
  static constexpr int bytes = 16;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  EPIFUSE_DEVICE explicit Mailbox(void* shared) : barriers_(address_of(shared)) {}

  /// The whole block calls this, as early as it can, and `await_others` before each exchange.
  EPIFUSE_DEVICE void open() const {
    if (threadIdx.x == 0) {
      asm volatile(
          "mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%0 + 8], 1;"
          "fence.mbarrier_init.release.cluster;" ::"r"(barriers_)
          : "memory");
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }

  EPIFUSE_DEVICE void await_others() const {
    if (turn_ == 0) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }

  /// One thread says how many bytes this exchange brings to its block.
  EPIFUSE_DEVICE void expect(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier()), "r"(count)
                 : "memory");
  }

  /// Stores `value` at `place` in the shared memory of block `rank`.
  EPIFUSE_DEVICE void send(int rank, float* place, float value) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
                     in_block(address_of(place), rank)),
                 "f"(value), "r"(in_block(barrier(), rank))
                 : "memory");
  }

  EPIFUSE_DEVICE void send(int rank, double* place, double value) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(
                     in_block(address_of(place), rank)),
                 "d"(value), "r"(in_block(barrier(), rank))
                 : "memory");
  }

  EPIFUSE_DEVICE void receive() const {
    unsigned done = 0;
    while (done == 0) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(barrier()), "r"(turn_ >> 1 & 1)
          : "memory");
    }
  }
#else
  EPIFUSE_DEVICE explicit Mailbox(void* /*shared*/) {}
  EPIFUSE_DEVICE void open() const {}
  EPIFUSE_DEVICE void await_others() const {}
  EPIFUSE_DEVICE void expect(int /*count*/) const {}
  template <class T>
  EPIFUSE_DEVICE void send(int /*rank*/, T* /*place*/, T /*value*/) const {}
  EPIFUSE_DEVICE void receive() const {}
#endif

  /// Which of two buffers this exchange uses. A block is at most one exchange ahead of another.
  EPIFUSE_DEVICE int buffer() const { return turn_ & 1; }
  EPIFUSE_DEVICE void next() { ++turn_; }

 private:
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  static EPIFUSE_DEVICE unsigned address_of(const void* shared) {
    return static_cast<unsigned>(__cvta_generic_to_shared(shared));
  }

  static EPIFUSE_DEVICE unsigned in_block(unsigned address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
  }

  EPIFUSE_DEVICE unsigned barrier() const { return barriers_ + 8 * buffer(); }

  unsigned barriers_;
#endif
  int turn_ = 0;
};

}  // namespace epifuse::detail::hip
