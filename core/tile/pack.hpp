// A pack: V neighbouring elements, held as raw 32-bit words between memory and arithmetic.
#pragma once

#include <cstdint>
#include <type_traits>

#include <epifuse/core/storage.hpp>

namespace epifuse::detail {

constexpr EPIFUSE_FUNCTION int pack_words(int bytes) { return (bytes + 3) / 4; }

/// The alignment that a pack of this many bytes needs to move whole.
constexpr EPIFUSE_FUNCTION int pack_alignment(int bytes) { return bytes < 16 ? bytes : 16; }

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
};

// Compilers cannot see that an address read from a descriptor is in global memory, whose instructions are
// cheaper than the generic ones. A `Streamed` access is to data that will not be needed again.
template <bool Streamed, class T>
EPIFUSE_FUNCTION T read_global(const char* address) {
#if defined(__HIP_DEVICE_COMPILE__)
  const auto* global = (const __attribute__((address_space(1))) T*)address;
  return Streamed ? __builtin_nontemporal_load(global) : *global;
#elif defined(__CUDA_ARCH__)
  __builtin_assume(__isGlobal(address));
  return *reinterpret_cast<const T*>(address);
#else
  T value;
  __builtin_memcpy(&value, address, sizeof(T));
  return value;
#endif
}

template <bool Streamed, class T>
EPIFUSE_FUNCTION void write_global(char* address, const T& value) {
#if defined(__HIP_DEVICE_COMPILE__)
  auto* global = (__attribute__((address_space(1))) T*)address;
  if constexpr (Streamed) {
    __builtin_nontemporal_store(value, global);
  } else {
    *global = value;
  }
#elif defined(__CUDA_ARCH__)
  __builtin_assume(__isGlobal(address));
  *reinterpret_cast<T*>(address) = value;
#else
  __builtin_memcpy(address, &value, sizeof(T));
#endif
}

/// Asks for a line to be brought into the last-level cache, where the hardware can do that.
EPIFUSE_FUNCTION void prefetch([[maybe_unused]] const char* address) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

template <int Bytes, bool Streamed = false>
EPIFUSE_FUNCTION void read_pack(const char* address, std::uint32_t* raw) {
  constexpr int step = pack_alignment(Bytes);
  EPIFUSE_UNROLL
  for (int done = 0; done < Bytes; done += step) {
    auto chunk = read_global<Streamed, typename Chunk<step>::Type>(address + done);
    if constexpr (step < 4) {
      raw[0] = chunk;
    } else {
      EPIFUSE_UNROLL
      for (int i = 0; i < step / 4; ++i) raw[done / 4 + i] = chunk[i];
    }
  }
}

template <int Bytes, bool Streamed = false>
EPIFUSE_FUNCTION void write_pack(char* address, const std::uint32_t* raw) {
  constexpr int step = pack_alignment(Bytes);
  using Type = typename Chunk<step>::Type;
  EPIFUSE_UNROLL
  for (int done = 0; done < Bytes; done += step) {
    Type chunk;
    if constexpr (step < 4) {
      chunk = static_cast<Type>(raw[0]);
    } else {
      EPIFUSE_UNROLL
      for (int i = 0; i < step / 4; ++i) chunk[i] = raw[done / 4 + i];
    }
    write_global<Streamed>(address + done, chunk);
  }
}

/// Reads element k of a pack whose words start as zeros.
template <int Size>
EPIFUSE_FUNCTION void read_element(const char* address, std::uint32_t* raw, int k) {
  if constexpr (Size >= 4) {
    read_pack<Size>(address, raw + k * Size / 4);
  } else {
    std::uint32_t bits = 0;
    read_pack<Size>(address, &bits);
    raw[k * Size / 4] |= bits << (k * Size % 4 * 8);
  }
}

template <int Size>
EPIFUSE_FUNCTION void write_element(char* address, const std::uint32_t* raw, int k) {
  if constexpr (Size >= 4) {
    write_pack<Size>(address, raw + k * Size / 4);
  } else {
    const std::uint32_t bits = raw[k * Size / 4] >> (k * Size % 4 * 8);
    write_pack<Size>(address, &bits);
  }
}

/// Copies one element into every place of a pack.
template <int Size, int V>
EPIFUSE_FUNCTION void replicate(const std::uint32_t* element, std::uint32_t* raw) {
  constexpr std::uint32_t copies = Size == 1 ? 0x01010101U : Size == 2 ? 0x00010001U : 1U;
  EPIFUSE_UNROLL
  for (int i = 0; i < pack_words(Size * V); ++i) raw[i] = element[i % pack_words(Size)] * copies;
}

template <class T, int V, class Real>
EPIFUSE_FUNCTION void widen_pack(const std::uint32_t* raw, Real* values) {
  constexpr int size = sizeof(T);
  EPIFUSE_UNROLL
  for (int k = 0; k < V; ++k) {
    const std::uint32_t word = raw[k * size / 4];
    if constexpr (size == 8) {
      values[k] = static_cast<Real>(bit_cast<double>(std::uint64_t{raw[2 * k + 1]} << 32 | word));
    } else if constexpr (size == 4) {
      values[k] = static_cast<Real>(bit_cast<T>(word));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      values[k] = bit_cast<float>(k % 2 == 0 ? word << 16 : word & 0xffff0000U);
#if defined(__CUDA_ARCH__)
    } else if constexpr (std::is_same_v<T, Half>) {
      std::uint16_t halves[2];
      asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
      values[k] = HalfFormat::decode(halves[k % 2]);
#endif
    } else {
      using Bits = typename Chunk<size>::Type;
      values[k] = static_cast<Real>(bit_cast<T>(static_cast<Bits>(word >> (k * size % 4 * 8))));
    }
  }
}

template <class T, int V, class Real>
EPIFUSE_FUNCTION void narrow_pack(const Real* values, std::uint32_t* raw) {
  constexpr int size = sizeof(T);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (size == 2 && V >= 2) {
    EPIFUSE_UNROLL
    for (int k = 0; k < V; k += 2) {
      const float low = round_to_odd(values[k]);
      const float high = round_to_odd(values[k + 1]);
      if constexpr (std::is_same_v<T, Half>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(raw[k / 2]) : "f"(high), "f"(low));
      } else {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(raw[k / 2]) : "f"(high), "f"(low));
      }
    }
  } else
#endif
  {
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) {
      const T element = narrow<T>(values[k]);
      if constexpr (size == 8) {
        const auto bits = bit_cast<std::uint64_t>(element);
        raw[2 * k] = static_cast<std::uint32_t>(bits);
        raw[2 * k + 1] = static_cast<std::uint32_t>(bits >> 32);
      } else if constexpr (size == 4) {
        raw[k] = bit_cast<std::uint32_t>(element);
      } else {
        const std::uint32_t bits = bit_cast<typename Chunk<size>::Type>(element);
        std::uint32_t& word = raw[k * size / 4];
        word = k * size % 4 == 0 ? bits : word | bits << (k * size % 4 * 8);
      }
    }
  }
}

/// Calls `function` with a null T*, for a type that an operand can have when the arithmetic is Real.
template <class Real, class Function>
EPIFUSE_FUNCTION void visit_operand_type(DataType type, const Function& function) {
  switch (type) {
#define EPIFUSE_ROW(name, Type)                                                        \
  case DataType::name:                                                                 \
    if constexpr (sizeof(Type) <= sizeof(Real)) function(static_cast<Type*>(nullptr)); \
    break;
    EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    default: break;
  }
}

/// One element whose type is known only at run time.
EPIFUSE_FUNCTION double read_value(DataType type, const char* data, std::int64_t offset) {
  double value = 0;
  visit_operand_type<double>(type, [&](auto* tag) {
    value = static_cast<double>(reinterpret_cast<const std::remove_pointer_t<decltype(tag)>*>(data)[offset]);
  });
  return value;
}

EPIFUSE_FUNCTION void write_value(DataType type, char* data, std::int64_t offset, double value) {
  visit_operand_type<double>(type, [&](auto* tag) {
    using T = std::remove_pointer_t<decltype(tag)>;
    reinterpret_cast<T*>(data)[offset] = narrow<T>(value);
  });
}

}  // namespace epifuse::detail
