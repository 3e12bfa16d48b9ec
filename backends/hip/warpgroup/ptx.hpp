// The instructions of sm_90a: the copy engine, and matrix products by a warpgroup of four waves.
#pragma once

#include <cuda.h>

#include <epifuse/backends/hip/barrier.hpp>

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

namespace epifuse::detail::hip::ptx {

/// Starts to copy the map's box at (column, row) to shared memory. What lies outside the matrix is zero.
EPIFUSE_DEVICE void copy_box(std::uint32_t to, const CUtensorMap& map, int column, int row, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];" ::"r"(to),
      "l"(&map), "r"(column), "r"(row), "r"(done.address)
      : "memory");
}

EPIFUSE_DEVICE void copy_bytes(std::uint32_t to, const void* from, int count, Barrier done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
      "l"(from), "r"(count), "r"(done.address)
      : "memory");
}

/// Starts a copy from shared memory.
EPIFUSE_DEVICE void store_bytes(void* to, std::uint32_t from, int count) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to),
      "r"(from), "r"(count)
      : "memory");
}

/// Waits until this thread's copies from shared memory have read it.
EPIFUSE_DEVICE void await_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

/// Orders this thread's accesses to shared memory before those of the copy engine and the matrix cores.
EPIFUSE_DEVICE void hand_over_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

EPIFUSE_DEVICE void read_shared(std::uint32_t address, float (&pack)[4]) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(pack[0]), "=f"(pack[1]), "=f"(pack[2]), "=f"(pack[3])
               : "r"(address));
}

EPIFUSE_DEVICE void read_shared(std::uint32_t address, double (&pack)[2]) {
  asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(pack[0]), "=d"(pack[1]) : "r"(address));
}

EPIFUSE_DEVICE void read_shared(std::uint32_t address, std::uint32_t (&pack)[4]) {
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack[0]), "=r"(pack[1]), "=r"(pack[2]), "=r"(pack[3])
               : "r"(address));
}

EPIFUSE_DEVICE void write_shared(std::uint32_t address, const std::uint32_t* pack) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(pack[0]), "r"(pack[1]),
               "r"(pack[2]), "r"(pack[3]));
}

/// A barrier of part of the block.
EPIFUSE_DEVICE void meet(int threads) { asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory"); }

/// A warpgroup gives registers to the block's other warpgroups, or takes them.
template <int Registers, bool More>
EPIFUSE_DEVICE void set_registers() {
  if constexpr (More) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
  }
}

/// A factor whose rows are swizzled lines of 128 bytes along k, in sets of eight that lie `pitch` bytes
/// apart.
EPIFUSE_DEVICE std::uint64_t describe_factor(std::uint32_t address, int pitch) {
  const std::uint32_t low = (address >> 4 & 0x3fffU) | 1U << 16;
  const std::uint32_t high = static_cast<std::uint32_t>(pitch >> 4) | 1U << 30;
  return std::uint64_t{high} << 32 | low;
}

EPIFUSE_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
EPIFUSE_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the `Pending` latest commits.
template <int Pending>
EPIFUSE_DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The compiler does not know that products end late. This keeps its uses of a sum on their side of a wait.
EPIFUSE_DEVICE void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
EPIFUSE_DEVICE void pin(std::int32_t& sum) { asm volatile("" : "+r"(sum)::"memory"); }

#define EPIFUSE_TEN(tens)                                                                              \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens "6, %" #tens \
  "7, %" #tens "8, %" #tens "9, "
#define EPIFUSE_THIRTY EPIFUSE_TEN() EPIFUSE_TEN(1) EPIFUSE_TEN(2)
#define EPIFUSE_SIXTY EPIFUSE_THIRTY EPIFUSE_TEN(3) EPIFUSE_TEN(4) EPIFUSE_TEN(5)
#define EPIFUSE_SUMS_4(as, i) as(c[i]), as(c[(i) + 1]), as(c[(i) + 2]), as(c[(i) + 3])
#define EPIFUSE_SUMS_16(as, i)                                                     \
  EPIFUSE_SUMS_4(as, i), EPIFUSE_SUMS_4(as, (i) + 4), EPIFUSE_SUMS_4(as, (i) + 8), \
      EPIFUSE_SUMS_4(as, (i) + 12)
#define EPIFUSE_SUMS_32(as, i) EPIFUSE_SUMS_16(as, i), EPIFUSE_SUMS_16(as, (i) + 16)
#define EPIFUSE_WGMMA(rest, ...) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" rest ";" : __VA_ARGS__ : "l"(a), "l"(b))
#define EPIFUSE_WGMMA_OF(types, flags, as)                                                                   \
  if constexpr (Count == 32) {                                                                               \
    EPIFUSE_WGMMA("64" types " {" EPIFUSE_THIRTY "%30, %31}, %32, %33, " flags, EPIFUSE_SUMS_32(as, 0));     \
  } else if constexpr (Count == 64) {                                                                        \
    EPIFUSE_WGMMA("128" types " {" EPIFUSE_SIXTY "%60, %61, %62, %63}, %64, %65, " flags,                    \
                  EPIFUSE_SUMS_32(as, 0), EPIFUSE_SUMS_32(as, 32));                                          \
  } else {                                                                                                   \
    EPIFUSE_WGMMA("256" types                                                                              \
                  " {" EPIFUSE_SIXTY EPIFUSE_TEN(6) EPIFUSE_TEN(7) EPIFUSE_TEN(8) EPIFUSE_TEN(9)            \
                      EPIFUSE_TEN(10) EPIFUSE_TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127}, "   \
                                                      "%128, %129, " flags,                                         \
                  EPIFUSE_SUMS_32(as, 0), EPIFUSE_SUMS_32(as, 32), EPIFUSE_SUMS_32(as, 64), EPIFUSE_SUMS_32(as, 96)); \
  }

/// Starts c += a b, for 64 x 2 Count results and 32 bytes of k. Lane 4 g + t of wave w holds row
/// 16 w + 8 h + g and column 8 j + 2 t + e in c[4 j + 2 h + e].
template <class T, class Sum, int Count>
EPIFUSE_DEVICE void start_product(std::uint64_t a, std::uint64_t b, Sum (&c)[Count]) {
  if constexpr (std::is_same_v<T, Half>) {
    EPIFUSE_WGMMA_OF("k16.f32.f16.f16", "1, 1, 1, 0, 0", "+f")
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    EPIFUSE_WGMMA_OF("k16.f32.bf16.bf16", "1, 1, 1, 0, 0", "+f")
  } else {
    static_assert(std::is_same_v<T, std::int8_t>);
    EPIFUSE_WGMMA_OF("k32.s32.s8.s8", "1", "+r")
  }
}

#undef EPIFUSE_WGMMA_OF
#undef EPIFUSE_WGMMA
#undef EPIFUSE_SUMS_32
#undef EPIFUSE_SUMS_16
#undef EPIFUSE_SUMS_4
#undef EPIFUSE_SIXTY
#undef EPIFUSE_THIRTY
#undef EPIFUSE_TEN

}  // namespace epifuse::detail::hip::ptx

#endif
