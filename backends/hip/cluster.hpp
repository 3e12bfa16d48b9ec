// Passing values between the blocks of a cluster (NVIDIA, from Hopper on). Elsewhere no kernel is launched
// with clusters, and these do nothing.
//
// A block pushes its values into the others' shared memory, and each store counts towards a barrier there.
// The cluster-wide barrier would be simpler, but it waits for all earlier stores and empties the L1 cache.
#pragma once

#include <epifuse/backends/hip/barrier.hpp>

namespace epifuse::detail::hip {

/// Two barriers in shared memory, which successive exchanges take in turn.
class Mailbox {
 public:
  static constexpr int bytes = 16;

#if defined(EPIFUSE_HAS_BARRIERS)
  EPIFUSE_DEVICE explicit Mailbox(void* shared) : barriers_(ptx::shared_address(shared)) {}

  /// The whole block calls this, as early as it can, and `await_others` before each exchange. One thread is
  /// the `owner` of each mailbox.
  EPIFUSE_DEVICE void open(bool owner) const {
    if (owner) {
      Barrier{barriers_}.open(1);
      Barrier{barriers_ + Barrier::bytes}.open(1);
      Barrier::publish();
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }

  EPIFUSE_DEVICE void await_others() const {
    if (turn_ == 0) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }

  /// One thread says how many bytes this exchange brings to its block.
  EPIFUSE_DEVICE void expect(int count) const { barrier().arrive_and_expect(count); }

  /// Stores `value` at `place` in the shared memory of block `rank`.
  EPIFUSE_DEVICE void send(int rank, float* place, float value) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
                     in_block(ptx::shared_address(place), rank)),
                 "f"(value), "r"(in_block(barrier().address, rank))
                 : "memory");
  }

  EPIFUSE_DEVICE void send(int rank, double* place, double value) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(
                     in_block(ptx::shared_address(place), rank)),
                 "d"(value), "r"(in_block(barrier().address, rank))
                 : "memory");
  }

  EPIFUSE_DEVICE void receive() const { barrier().await(turn_ >> 1 & 1); }
#else
  EPIFUSE_DEVICE explicit Mailbox(void* /*shared*/) {}
  EPIFUSE_DEVICE void open(bool /*owner*/) const {}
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
#if defined(EPIFUSE_HAS_BARRIERS)
  static EPIFUSE_DEVICE unsigned in_block(unsigned address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
  }

  EPIFUSE_DEVICE Barrier barrier() const { return {barriers_ + Barrier::bytes * buffer()}; }

  unsigned barriers_;
#endif
  int turn_ = 0;
};

}  // namespace epifuse::detail::hip
