// The types that tensors are stored in. Arithmetic is always f32 or f64.
#pragma once

#include <cstdint>
#include <type_traits>

#include <epifuse/core/conversion.hpp>

namespace epifuse {

/// A floating-point storage format. It widens to float implicitly; narrowing rounds to nearest even, once.
template <class Bits, class FormatType>
struct StoredFloat {
  using Format = FormatType;
  Bits bits;

  StoredFloat() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  EPIFUSE_FUNCTION explicit StoredFloat(T value)
      : bits(static_cast<Bits>(Format::encode(detail::round_to_odd(
            static_cast<std::conditional_t<std::is_same_v<T, float>, float, double>>(value))))) {}
  EPIFUSE_FUNCTION operator float() const { return Format::decode(bits); }
};

using Half = StoredFloat<std::uint16_t, detail::HalfFormat>;
using BFloat16 = StoredFloat<std::uint16_t, detail::BFloat16Format>;
using Float8E4M3 = StoredFloat<std::uint8_t, detail::E4M3Format>;
using Float8E5M2 = StoredFloat<std::uint8_t, detail::E5M2Format>;
using E8M0 = StoredFloat<std::uint8_t, detail::E8M0Format>;

/// X(name, C++ type) for every type that a tensor can hold.
#define EPIFUSE_DATA_TYPES(X)     \
  X(f32, float)                   \
  X(f64, double)                  \
  X(f16, epifuse::Half)           \
  X(bf16, epifuse::BFloat16)      \
  X(f8_e4m3, epifuse::Float8E4M3) \
  X(f8_e5m2, epifuse::Float8E5M2) \
  X(e8m0, epifuse::E8M0)          \
  X(s32, std::int32_t)            \
  X(s8, std::int8_t)              \
  X(u8, std::uint8_t)

enum class DataType : std::uint8_t {
#define EPIFUSE_ROW(name, Type) name,
  EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
  /// Only for dropout's seed and offset.
  s64,
  /// An absent tensor, or a type that is not known at compile time.
  none
};

/// The DataType of a C++ type. Specialise it for another type with the same bits as one of ours.
template <class T>
inline constexpr DataType data_type_of = DataType::none;

namespace detail {
template <DataType>
struct StorageOf;
}

#define EPIFUSE_ROW(name, Type)                                  \
  template <>                                                    \
  inline constexpr DataType data_type_of<Type> = DataType::name; \
  template <>                                                    \
  struct detail::StorageOf<DataType::name> {                     \
    using type = Type;                                           \
  };
EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

template <DataType Type>
using Storage = typename detail::StorageOf<Type>::type;

/// Calls `function(T{})` with the C++ type of a tensor's elements.
template <class Function>
constexpr void visit(DataType type, Function&& function) {
  switch (type) {
#define EPIFUSE_ROW(name, Type) \
  case DataType::name: function(Storage<DataType::name>{}); break;
    EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    default: break;
  }
}

constexpr EPIFUSE_FUNCTION int size_of(DataType type) {
  switch (type) {
#define EPIFUSE_ROW(name, Type) \
  case DataType::name: return sizeof(Type);
    EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    case DataType::s64: return 8;
    default: return 0;
  }
}

constexpr const char* name(DataType type) {
  switch (type) {
#define EPIFUSE_ROW(name, Type) \
  case DataType::name: return #name;
    EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    case DataType::s64: return "s64";
    default: return "none";
  }
}

/// Converts a result to a storage type as a store does: floats round to nearest even, integers also saturate.
template <class T, class Real>
EPIFUSE_FUNCTION T narrow(Real value) {
  if constexpr (std::is_integral_v<T>) {
    return detail::saturate<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace epifuse
