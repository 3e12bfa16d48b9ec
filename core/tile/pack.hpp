// A pack: V neighbouring elements, held as raw 32-bit words between memory and arithmetic.
#pragma once

#include <cstdint>
#include <type_traits>

#include <epifuse/core/tile/memory.hpp>

namespace epifuse::detail {

/// Element k of a pack, as a pack of its own whose spare bits are not defined.
template <int Size>
EPIFUSE_FUNCTION void extract_element(const std::uint32_t* raw, int k, std::uint32_t* element) {
  EPIFUSE_UNROLL
  for (int i = 0; i < pack_words(Size); ++i) element[i] = raw[k * Size / 4 + i] >> (k * Size % 4 * 8);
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
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
      if constexpr ((std::is_same_v<T, Float8E4M3> || std::is_same_v<T, Float8E5M2>) && V >= 4) {
    // The instruction stops at the largest finite value. An overflow is the pattern after that.
    EPIFUSE_UNROLL
    for (int k = 0; k < V; k += 2) {
      const float pair[2] = {round_to_odd(values[k]), round_to_odd(values[k + 1])};
      std::uint16_t bits;
      if constexpr (std::is_same_v<T, Float8E4M3>) {
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(pair[1]), "f"(pair[0]));
      } else {
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(pair[1]), "f"(pair[0]));
      }
      std::uint32_t word = k % 4 == 0 ? bits : raw[k / 4] | std::uint32_t{bits} << 16;
      EPIFUSE_UNROLL
      for (int i = 0; i < 2; ++i) {
        const float magnitude = __builtin_fabsf(pair[i]);
        if (std::is_same_v<T, Float8E4M3> ? magnitude > 464 : magnitude >= 61440)
          word += 1U << (k + i) % 4 * 8;
      }
      raw[k / 4] = word;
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

template <class T, class Real>
EPIFUSE_FUNCTION Real read_element(Wanted wanted, const char* address) {
  std::uint32_t raw[pack_words(sizeof(T))];
  read_pack<sizeof(T)>(wanted, address, raw);
  Real value;
  widen_pack<T, 1>(raw, &value);
  return value;
}

template <class T, class Real>
EPIFUSE_FUNCTION void write_element(Wanted wanted, char* address, Real value) {
  std::uint32_t raw[pack_words(sizeof(T))];
  narrow_pack<T, 1>(&value, raw);
  write_pack<sizeof(T)>(wanted, address, raw);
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
