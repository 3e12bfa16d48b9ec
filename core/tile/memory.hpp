// Moving raw 32-bit words between registers and global memory.
//
// Compilers cannot see that an address read from a descriptor is in global memory, whose instructions are
// cheaper than the generic ones. An access that is not `wanted` touches nothing and, on NVIDIA, takes no
// branch. A `Streamed` one is to data that will not be needed again.
#pragma once

#include <cstdint>
#include <type_traits>

#include <epifuse/core/storage.hpp>

namespace epifuse::detail {

constexpr EPIFUSE_FUNCTION int pack_words(int bytes) { return (bytes + 3) / 4; }

/// The alignment that a pack of this many bytes needs to move whole.
constexpr EPIFUSE_FUNCTION int pack_alignment(int bytes) { return bytes < 16 ? bytes : 16; }

/// The value, which AMD's compiler cannot then compute earlier than here. Before a long loop it would
/// otherwise work out all that follows from the value, and hold that in more registers than there are.
template <class T>
EPIFUSE_FUNCTION T unhoisted(T value) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/// An address that may lie outside the operand, as those of packs that do not exist do.
EPIFUSE_FUNCTION char* displaced(char* address, std::int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): arithmetic on the pointer itself would be undefined.
  return reinterpret_cast<char*>(reinterpret_cast<std::uintptr_t>(address) +
                                 static_cast<std::uintptr_t>(bytes));
}

EPIFUSE_FUNCTION char* advanced(char* address, std::int64_t steps, std::int64_t bytes) {
  return displaced(address, steps * bytes);
}

EPIFUSE_FUNCTION char* advanced(char* address, std::uint32_t steps, std::uint32_t bytes) {
#if defined(__CUDA_ARCH__)
  // Left to itself nvcc rearranges sums of these into longer 64-bit arithmetic.
  asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(address) : "r"(steps), "r"(bytes));
  return address;
#else
  return displaced(address, static_cast<std::int64_t>(std::uint64_t{steps} * bytes));
#endif
}

/// A condition as the comparison `less < more`, which each access makes for itself. Given a bool, nvcc would
/// hold it in a register of its own from one access to the next.
struct Wanted {
  int less;
  int more;

  EPIFUSE_FUNCTION Wanted(int smaller, int larger) : less(smaller), more(larger) {}
  EPIFUSE_FUNCTION Wanted(bool condition) : less(0), more(condition ? 1 : 0) {}
  EPIFUSE_FUNCTION explicit operator bool() const { return less < more; }
};

/// What one instruction moves.
template <int Bytes>
struct Chunk {
#if defined(__HIP_DEVICE_COMPILE__)
  using Vector = std::uint32_t __attribute__((ext_vector_type(pack_words(Bytes))));
#else
  struct alignas(Bytes < 4 ? 4 : Bytes) Vector {
    std::uint32_t words[pack_words(Bytes)];
    EPIFUSE_FUNCTION std::uint32_t& operator[](int i) { return words[i]; }
  };
#endif
  using Type =
      std::conditional_t<Bytes == 1, std::uint8_t, std::conditional_t<Bytes == 2, std::uint16_t, Vector>>;

  static EPIFUSE_FUNCTION Type from(const std::uint32_t* raw) {
    if constexpr (Bytes < 4) {
      return static_cast<Type>(raw[0]);
    } else {
      Type chunk;
      EPIFUSE_UNROLL
      for (int i = 0; i < Bytes / 4; ++i) chunk[i] = raw[i];
      return chunk;
    }
  }

  static EPIFUSE_FUNCTION void split(Type chunk, std::uint32_t* raw) {
    if constexpr (Bytes < 4) {
      raw[0] = chunk;
    } else {
      EPIFUSE_UNROLL
      for (int i = 0; i < Bytes / 4; ++i) raw[i] = chunk[i];
    }
  }
};

#if defined(__CUDA_ARCH__)

#define EPIFUSE_IF_WANTED(pair, instruction) "{ .reg .pred p; setp.lt.s32 p, " pair "; @p " instruction "; }"
#define EPIFUSE_WANTED "r"(wanted.less), "r"(wanted.more)
#define EPIFUSE_LOAD(hint)                                                                      \
  if constexpr (Bytes == 16) {                                                                  \
    asm volatile(EPIFUSE_IF_WANTED("%5, %6", "ld.global" hint ".v4.b32 {%0, %1, %2, %3}, [%4]") \
                 : "+r"(raw[0]), "+r"(raw[1]), "+r"(raw[2]), "+r"(raw[3])                       \
                 : "l"(address), EPIFUSE_WANTED);                                               \
  } else if constexpr (Bytes == 8) {                                                            \
    asm volatile(EPIFUSE_IF_WANTED("%3, %4", "ld.global" hint ".v2.b32 {%0, %1}, [%2]")         \
                 : "+r"(raw[0]), "+r"(raw[1])                                                   \
                 : "l"(address), EPIFUSE_WANTED);                                               \
  } else {                                                                                      \
    asm volatile(EPIFUSE_IF_WANTED("%2, %3", "ld.global" hint ".u%4 %0, [%1]")                  \
                 : "+r"(raw[0])                                                                 \
                 : "l"(address), EPIFUSE_WANTED, "n"(8 * Bytes));                               \
  }

template <int Bytes, bool Streamed>
EPIFUSE_FUNCTION void read_chunk(Wanted wanted, const char* address, std::uint32_t* raw) {
  // Streams that pass the L1 cache by leave it to gamma, beta and biases.
  if constexpr (Streamed && __CUDA_ARCH__ >= 700) {
    EPIFUSE_LOAD(".L1::no_allocate")
  } else {
    EPIFUSE_LOAD("")
  }
}

template <int Bytes, bool Streamed>
EPIFUSE_FUNCTION void write_chunk(Wanted wanted, char* address, const std::uint32_t* raw) {
  if constexpr (Bytes == 16) {
    asm volatile(EPIFUSE_IF_WANTED("%0, %1", "st.global.v4.b32 [%2], {%3, %4, %5, %6}")::EPIFUSE_WANTED,
                 "l"(address), "r"(raw[0]), "r"(raw[1]), "r"(raw[2]), "r"(raw[3]));
  } else if constexpr (Bytes == 8) {
    asm volatile(EPIFUSE_IF_WANTED("%0, %1", "st.global.v2.b32 [%2], {%3, %4}")::EPIFUSE_WANTED, "l"(address),
                 "r"(raw[0]), "r"(raw[1]));
  } else {
    asm volatile(EPIFUSE_IF_WANTED("%0, %1", "st.global.u%4 [%2], %3")::EPIFUSE_WANTED, "l"(address),
                 "r"(raw[0]), "n"(8 * Bytes));
  }
}

/// Asks for the memory around an address to be brought into the last-level cache.
EPIFUSE_FUNCTION void prefetch_line(Wanted wanted, const char* address) {
  asm volatile(EPIFUSE_IF_WANTED("%0, %1", "prefetch.global.L2 [%2]")::EPIFUSE_WANTED, "l"(address));
}

#undef EPIFUSE_LOAD
#undef EPIFUSE_WANTED
#undef EPIFUSE_IF_WANTED

#else

template <int Bytes, bool Streamed>
EPIFUSE_FUNCTION void read_chunk(Wanted wanted, const char* address, std::uint32_t* raw) {
  using Type = typename Chunk<Bytes>::Type;
  if (!wanted) return;
#if defined(__HIP_DEVICE_COMPILE__)
  const auto* global = (const __attribute__((address_space(1))) Type*)address;
  Chunk<Bytes>::split(Streamed ? __builtin_nontemporal_load(global) : *global, raw);
#else
  Type chunk;
  __builtin_memcpy(&chunk, address, Bytes);
  Chunk<Bytes>::split(chunk, raw);
#endif
}

template <int Bytes, bool Streamed>
EPIFUSE_FUNCTION void write_chunk(Wanted wanted, char* address, const std::uint32_t* raw) {
  using Type = typename Chunk<Bytes>::Type;
  if (!wanted) return;
  const Type chunk = Chunk<Bytes>::from(raw);
#if defined(__HIP_DEVICE_COMPILE__)
  auto* global = (__attribute__((address_space(1))) Type*)address;
  if constexpr (Streamed) {
    __builtin_nontemporal_store(chunk, global);
  } else {
    *global = chunk;
  }
#else
  __builtin_memcpy(address, &chunk, Bytes);
#endif
}

/// AMD's GPUs have no such instruction, and CPUs need none.
EPIFUSE_FUNCTION void prefetch_line(Wanted /*wanted*/, const char* /*address*/) {}

#endif

/// Gives zeros if not `wanted`.
template <int Bytes, bool Streamed = false>
EPIFUSE_FUNCTION void read_pack(Wanted wanted, const char* address, std::uint32_t* raw) {
  constexpr int step = pack_alignment(Bytes);
  // Without this ptxas would take the words to be in use from the kernel's start.
  EPIFUSE_UNROLL
  for (int i = 0; i < pack_words(Bytes); ++i) raw[i] = 0;
  // Chunks of a wider pack share sectors with those of its neighbours, so they need the cache.
  EPIFUSE_UNROLL
  for (int done = 0; done < Bytes; done += step)
    read_chunk<step, Streamed && Bytes == step>(wanted, address + done, raw + done / 4);
}

template <int Bytes, bool Streamed = false>
EPIFUSE_FUNCTION void write_pack(Wanted wanted, char* address, const std::uint32_t* raw) {
  constexpr int step = pack_alignment(Bytes);
  EPIFUSE_UNROLL
  for (int done = 0; done < Bytes; done += step)
    write_chunk<step, Streamed>(wanted, address + done, raw + done / 4);
}

}  // namespace epifuse::detail
