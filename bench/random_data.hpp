// The benchmark's input data: a hash of each element's index, so that any processor can fill any part.
#pragma once

#include <cstddef>
#include <cstdint>

#include <epifuse/core/storage.hpp>

namespace epifuse::bench {

/// Uniform on [-4, 4), on [0.25, 4) or on [-1/8, 1/8). An s32 is 1024 times that; an s8 takes any value.
enum class Range : std::uint8_t { both_signs, positive, small };

EPIFUSE_FUNCTION void store_random(void* data, std::size_t index, DataType type, Range range) {
  // Each pool has a stream of its own: correlated operands would make sums over rows overflow.
  const std::uint64_t stream = 3 * static_cast<std::uint64_t>(type) + static_cast<std::uint64_t>(range) + 1;
  std::uint64_t bits = (index + (stream << 48)) * 0x9e3779b97f4a7c15U;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0xd1342543de82ef95U;
  const double unit = static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
  const double bound = range == Range::small ? 0.125 : 4;
  const double value = range == Range::positive ? 0.25 + 3.75 * unit : bound * (2 * unit - 1);
  const auto single = static_cast<float>(value);
  switch (type) {
    case DataType::f64: static_cast<double*>(data)[index] = value; break;
    case DataType::f16: static_cast<Half*>(data)[index] = Half(single); break;
    case DataType::bf16: static_cast<BFloat16*>(data)[index] = BFloat16(single); break;
    case DataType::s8: static_cast<std::int8_t*>(data)[index] = static_cast<std::int8_t>(bits >> 56); break;
    case DataType::s32:
      static_cast<std::int32_t*>(data)[index] = static_cast<std::int32_t>(1024 * value);
      break;
    default: static_cast<float*>(data)[index] = single;
  }
}

}  // namespace epifuse::bench
