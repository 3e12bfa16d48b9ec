// All that differs between HIP on AMD and CUDA. HIP's own NVIDIA headers do not compile with CUDA 13.
#pragma once

#if defined(__HIPCC__)
#include <hip/hip_runtime.h>
/// A name of the runtime without its prefix: EPIFUSE_GPU(GetDevice) is hipGetDevice or cudaGetDevice.
#define EPIFUSE_GPU(name) hip##name
#define EPIFUSE_KERNEL_ARGUMENT const
/// On AMD a limit below the 256 registers that such a block allows would spill to memory.
#define EPIFUSE_LAUNCH_BOUNDS(threads, registers) __launch_bounds__(threads)
#else
#include <cuda_runtime.h>
#define EPIFUSE_GPU(name) cuda##name
#define EPIFUSE_KERNEL_ARGUMENT const __grid_constant__
/// Limits a thread to 64 to 128 registers, by naming the block that would take all 65536.
#define EPIFUSE_LAUNCH_BOUNDS(threads, registers) __launch_bounds__(512 / (registers) * 128, 1)
#endif

#include <cstddef>
#include <cstdint>
#include <string>

#include <epifuse/core/tile/memory.hpp>

#define EPIFUSE_DEVICE __device__ __forceinline__

namespace epifuse::detail::hip {

using Stream = EPIFUSE_GPU(Stream_t);

/// Throws an Error that names `action` and the runtime's message.
void check(EPIFUSE_GPU(Error_t) status, const char* action);

/// The cluster size that every device with clusters allows.
inline constexpr int max_cluster = 8;

/// The least that memory delivers at a time.
inline constexpr int sector_bytes = 32;

/// The largest power of two, up to 16, that divides both an address and a number of bytes.
inline int common_alignment(const void* address, std::int64_t bytes) {
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(address) | static_cast<std::uintptr_t>(bytes) | 16;
  return static_cast<int>(bits & (~bits + 1));
}

struct Device {
  std::string name;
  int wave;
  int multiprocessors;
  /// The most shared memory that a block can be given.
  std::int64_t shared_bytes;
  std::int64_t cache_bytes;
  /// The most blocks that can share their shared memory: 1 without clusters.
  int cluster;
  /// It runs code for sm_90a, which no later architecture does.
  bool has_warpgroups;
};

/// Makes device `index` the calling thread's, and returns its properties.
const Device& use_device(int index);

bool is_capturing(Stream stream);

struct Grid {
  std::int64_t blocks;
  int threads;
  std::int64_t shared_bytes = 0;
  int cluster = 1;
};

/// The most blocks of a launch; more work takes more launches. HIP counts a launch's threads in 32 bits.
constexpr std::int64_t most_blocks(int threads) { return (std::int64_t{1} << 31) / threads; }

/// With `overlapped`, the kernel keeps the rules of overlap.hpp.
void launch(const void* kernel, bool overlapped, const Grid& grid, void** arguments, Stream stream);

/// How many blocks of the grid's shape the device runs at once.
std::int64_t resident_blocks(const void* kernel, const Grid& grid, const Device& device);

/// The lanes of a wave on the architecture being compiled. Host code asks the Device.
EPIFUSE_DEVICE constexpr int wave_size() {
#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN_WAVEFRONT_SIZE)
  return __AMDGCN_WAVEFRONT_SIZE;
#elif defined(__HIP_DEVICE_COMPILE__) && defined(__GFX9__)
  return 64;
#else
  return 32;
#endif
}

/// The value of the lane whose number differs from this one's by the bits of `mask`. The whole wave calls it.
template <class T>
EPIFUSE_DEVICE T exchange(T value, int mask) {
#if defined(__HIPCC__)
  return __shfl_xor(value, mask);
#else
  return __shfl_xor_sync(~0U, value, mask);
#endif
}

/// As `unhoisted`, for a kernel's argument.
template <class T>
EPIFUSE_DEVICE const T& unhoisted_argument(const T& argument) {
#if defined(__HIP_DEVICE_COMPILE__)
  unsigned zero = 0;
  asm volatile("" : "+s"(zero));
  return (&argument)[zero];
#else
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): it outlives the kernel.
#endif
}

EPIFUSE_DEVICE int lane_number() { return static_cast<int>(unhoisted<unsigned>(threadIdx.x) % wave_size()); }

template <class T>
EPIFUSE_DEVICE T value_of_lane(T value, int lane) {
#if defined(__HIPCC__)
  return __shfl(value, lane);
#else
  return __shfl_sync(~0U, value, lane);
#endif
}

EPIFUSE_DEVICE int sum_in_wave(int value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, value);
#else
  for (int mask = 1; mask < wave_size(); mask *= 2) value += exchange(value, mask);
  return value;
#endif
}

/// Orders the accesses of a wave's lanes to shared memory.
EPIFUSE_DEVICE void wave_barrier() {
#if defined(__HIP_DEVICE_COMPILE__)
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
  __builtin_amdgcn_wave_barrier();
#elif defined(__CUDA_ARCH__)
  __syncwarp();
#endif
}

EPIFUSE_DEVICE bool any_in_wave(bool condition) {
#if defined(__HIPCC__)
  return __any(condition) != 0;
#else
  return __any_sync(~0U, condition) != 0;
#endif
}

template <class T>
EPIFUSE_DEVICE T* dynamic_shared_memory() {
  extern __shared__ __attribute__((aligned(16))) unsigned char epifuse_shared[];
  return reinterpret_cast<T*>(epifuse_shared);
}

}  // namespace epifuse::detail::hip
