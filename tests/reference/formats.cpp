#include "reference/formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace epifuse::reference {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// As ldexp(1, exponent) and ilogb for normal numbers, which would take most of the tests' time.
double power_of_two(int exponent) { return std::bit_cast<double>(std::int64_t{exponent + 1023} << 52); }
int exponent_of(double x) { return static_cast<int>(std::bit_cast<std::int64_t>(x) >> 52 & 0x7ff) - 1023; }

struct Minifloat {
  int bits;
  int fraction_bits;
  /// Of the smallest normal number.
  int least_exponent;
  double largest;
  bool has_infinity;

  double round(double x) const {
    if (std::abs(x) <= 2 * largest) {
      const int quantum = std::max(exponent_of(x), least_exponent) - fraction_bits;
      x = std::rint(x * power_of_two(-quantum)) * power_of_two(quantum);
    }
    return std::abs(x) > largest ? x * (has_infinity ? infinity : not_a_number) : x;
  }

  /// How many of the format's numbers lie in [0, magnitude).
  unsigned count_below(double magnitude) const {
    const int exponent = std::max(exponent_of(magnitude), least_exponent);
    return ((exponent - least_exponent) << fraction_bits) +
           static_cast<unsigned>(magnitude * power_of_two(fraction_bits - exponent));
  }

  unsigned encode(double x) const {
    const unsigned sign = 1U << (bits - 1);
    if (std::isnan(x)) return sign - 1;
    return (std::signbit(x) ? sign : 0) |
           (std::isinf(x) ? count_below(largest) + 1 : count_below(std::abs(x)));
  }

  double decode(unsigned pattern) const {
    const unsigned count = pattern & ((1U << (bits - 1)) - 1);
    const int binade = std::max(static_cast<int>(count >> fraction_bits) - 1, 0);
    double magnitude =
        (count - (binade << fraction_bits)) * power_of_two(least_exponent + binade - fraction_bits);
    if (magnitude > largest)
      magnitude = has_infinity && count == count_below(largest) + 1 ? infinity : not_a_number;
    return count == pattern ? magnitude : -magnitude;
  }
};

constexpr Minifloat f16{16, 10, -14, 65504, true};
constexpr Minifloat bf16{16, 7, -126, 0x1.fep127, true};
constexpr Minifloat e4m3{8, 3, -6, 448, false};
constexpr Minifloat e5m2{8, 2, -14, 57344, true};

template <class Integer>
double saturate(double x) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(x) ? 0 : std::rint(std::clamp<double>(x, Limits::lowest(), Limits::max()));
}

template <class T, class Value>
void put(Value value, void* address) {
  const auto stored = static_cast<T>(value);
  std::memcpy(address, &stored, sizeof(T));
}

template <class T>
T get(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

[[noreturn]] void refuse() { throw std::invalid_argument("not a type that tensors hold"); }

}  // namespace

double round_to(DataType type, double value) {
  switch (type) {
    case DataType::f64: return value;
    case DataType::f32: return static_cast<float>(value);
    case DataType::f16: return f16.round(value);
    case DataType::bf16: return bf16.round(value);
    case DataType::f8_e4m3: return e4m3.round(value);
    case DataType::f8_e5m2: return e5m2.round(value);
    case DataType::e8m0:
      return std::isfinite(value) ? power_of_two(std::clamp(exponent_of(value), -127, 127)) : not_a_number;
    case DataType::s32: return saturate<std::int32_t>(value);
    case DataType::s8: return saturate<std::int8_t>(value);
    case DataType::u8: return saturate<std::uint8_t>(value);
    default: refuse();
  }
}

void encode(DataType type, double value, void* address) {
  switch (type) {
    case DataType::f64: return put<double>(value, address);
    case DataType::f32: return put<float>(value, address);
    case DataType::f16: return put<std::uint16_t>(f16.encode(value), address);
    case DataType::bf16: return put<std::uint16_t>(bf16.encode(value), address);
    case DataType::f8_e4m3: return put<std::uint8_t>(e4m3.encode(value), address);
    case DataType::f8_e5m2: return put<std::uint8_t>(e5m2.encode(value), address);
    case DataType::e8m0:
      return put<std::uint8_t>(std::isnan(value) ? 255 : exponent_of(value) + 127, address);
    case DataType::s32: return put<std::int32_t>(value, address);
    case DataType::s8: return put<std::int8_t>(value, address);
    case DataType::u8: return put<std::uint8_t>(value, address);
    default: refuse();
  }
}

double decode(DataType type, const void* address) {
  const auto byte = get<std::uint8_t>(address);
  switch (type) {
    case DataType::f64: return get<double>(address);
    case DataType::f32: return get<float>(address);
    case DataType::f16: return f16.decode(get<std::uint16_t>(address));
    case DataType::bf16: return bf16.decode(get<std::uint16_t>(address));
    case DataType::f8_e4m3: return e4m3.decode(byte);
    case DataType::f8_e5m2: return e5m2.decode(byte);
    case DataType::e8m0: return byte == 255 ? not_a_number : power_of_two(byte - 127);
    case DataType::s32: return get<std::int32_t>(address);
    case DataType::s8: return get<std::int8_t>(address);
    case DataType::u8: return byte;
    default: refuse();
  }
}

}  // namespace epifuse::reference
