// Overlapping a kernel's start with the end of the one before it in the stream (NVIDIA's programmatic
// dependent launch, from Hopper on). That hides about a microsecond of filling and draining the device.
//
// A kernel may call `let_successor_start` first, and must call `await_predecessor` before it reads or writes
// global memory. In between it may work out addresses and prefetch into the L2 cache, which is coherent.
#pragma once

#include <algorithm>

#include <epifuse/backends/hip/runtime.hpp>

namespace epifuse::detail::hip {

/// Every architecture that this file is compiled for has overlapped launches and clusters. Stream capture
/// takes the former from CUDA 12.3 on.
#if defined(__CUDA_ARCH_LIST__) && CUDART_VERSION >= 12030
constexpr bool compiled_for_hopper = std::min({__CUDA_ARCH_LIST__}) >= 900;
#else
constexpr bool compiled_for_hopper = false;
#endif

/// A multiprocessor divides its memory between cache and shared memory only while it is idle. A kernel that
/// overlapped one with other needs would be left with that one's division, and with few blocks or little
/// cache.
constexpr bool may_overlap(const Grid& grid) { return grid.shared_bytes <= 1024; }

EPIFUSE_DEVICE void let_successor_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

EPIFUSE_DEVICE void await_predecessor() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace epifuse::detail::hip
