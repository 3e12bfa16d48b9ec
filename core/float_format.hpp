// The layout of float and double, as constants that device code can read.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace epifuse::detail {

template <class Real>
struct FloatFormat {
  using Limits = std::numeric_limits<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

  static constexpr int mantissa_bits = Limits::digits - 1;
  static constexpr int exponent_bias = Limits::max_exponent - 1;
  static constexpr Real smallest_normal = Limits::min();
  static constexpr Real infinity = Limits::infinity();
  static constexpr Real nan = Limits::quiet_NaN();

  // From here on every number is an integer. Any subnormal times this is normal.
  static constexpr Real first_without_fraction = 1 / Limits::epsilon();
};

}  // namespace epifuse::detail
