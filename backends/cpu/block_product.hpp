// What the SIMD loops of a matrix product take.
#pragma once

#include <span>

#include <epifuse/backends/cpu/lookahead.hpp>

namespace epifuse::detail::cpu {

/// The most terms that are summed in registers. So many products of 8-bit integers are exact in f32.
inline constexpr int block_depth = 256;

/// c[line][position] = the sum over k, in order, of scalars[line][k] * vectors[k][position].
template <class Real>
struct BlockProduct {
  Extent extent;
  int depth;
  const Real* scalars;
  std::int64_t line_stride;
  std::int64_t depth_stride;
  /// The first strip of `Kernels::strip` positions, with a line for each k. It is read in whole vectors.
  Lines<const Real> vectors;
  std::int64_t strip_stride;
  Lines<Real> c;
  /// The sums are added to what c holds.
  bool adds;
  /// The sums are whole numbers, and c holds s32.
  bool integers;
  /// So are the factors, as `Kernels::pair_terms` leaves them. `depth` counts the pairs.
  bool paired;
  /// Each advances once for each register tile.
  std::span<Lookahead> ahead;
};

}  // namespace epifuse::detail::cpu
