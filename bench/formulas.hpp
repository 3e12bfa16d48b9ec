// The activations and dropout's mask in plain double precision. They share no code with the library.
#pragma once

#include <array>
#include <cstdint>

#include "operations.hpp"

namespace epifuse::bench {

struct Evaluation {
  double value = 0;
  double derivative = 0;
};

Evaluation evaluate(const Step& activation, double x);

/// For the element with this row-major index, under the benchmark's probability, seed and offset.
EPIFUSE_FUNCTION bool dropout_keeps(std::uint64_t index) {
  const auto low = [](std::uint64_t wide) { return static_cast<std::uint32_t>(wide); };
  const auto high = [](std::uint64_t wide) { return static_cast<std::uint32_t>(wide >> 32); };
  const std::uint64_t group = index - index % 4;
  std::array<std::uint32_t, 4> words = {low(dropout_offset), high(dropout_offset), low(group), high(group)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t p = std::uint64_t{0xD2511F53} * words[0];
    const std::uint64_t q = std::uint64_t{0xCD9E8D57} * words[2];
    words = {high(q) ^ words[1] ^ (low(dropout_seed) + round * 0x9E3779B9U), low(q),
             high(p) ^ words[3] ^ (high(dropout_seed) + round * 0xBB67AE85U), low(p)};
  }
  return words[index % 4] > static_cast<std::uint32_t>(dropout_probability * 4294967295.0);
}

}  // namespace epifuse::bench
