// Dropout's draws, one element at a time, from their definition.
#pragma once

#include <array>
#include <cstdint>

#include <epifuse/core/steps.hpp>

namespace epifuse::reference {

using Words = std::array<std::uint32_t, 4>;

/// Philox4x32-10.
inline Words philox(Words c, std::uint32_t k0, std::uint32_t k1) {
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const std::uint64_t p = 0xD2511F53ULL * c[0];
    const std::uint64_t q = 0xCD9E8D57ULL * c[2];
    c = {static_cast<std::uint32_t>(q >> 32) ^ c[1] ^ k0, static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>(p >> 32) ^ c[3] ^ k1, static_cast<std::uint32_t>(p)};
  }
  return c;
}

inline bool dropout_keeps(DropoutVariant variant, float p, std::uint64_t seed, std::uint64_t offset,
                          std::uint64_t index) {
  if (p == 0) return true;
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const std::uint64_t b = index - index % 4;
  const std::uint32_t word = variant == DropoutVariant::offset64
                                 ? philox({low(offset), low(offset >> 32), low(b), low(b >> 32)}, low(seed),
                                          low(seed >> 32))[index % 4]
                                 : philox({low(b), low(b + 1), low(b), low(b + 3)}, low(seed), low(seed))[2];
  return word > static_cast<std::uint64_t>(static_cast<long double>(p) * 4294967295.0L);
}

}  // namespace epifuse::reference
