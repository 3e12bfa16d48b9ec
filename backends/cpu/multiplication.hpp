// One thread's part of a matrix product.
//
// The lanes of a vector take neighbours in c. So for a row-major c, b supplies the vectors and a the scalars
// that multiply them, and for a column-major c it is the other way round. A block of the vectors is packed
// to stay in the second-level cache while all lines pass over it.
#pragma once

#include <epifuse/backends/cpu/block_product.hpp>
#include <epifuse/backends/cpu/transfer.hpp>
#include <epifuse/core/product.hpp>

namespace epifuse::detail::cpu {

/// The room for a packed block.
inline constexpr int packed_bytes = 256 << 10;

/// A factor's elements. `stride` leads to the next line of c, or to its next position.
struct Factor {
  const char* data;
  DataType type;
  std::int64_t stride;
  std::int64_t depth_stride;

  Factor from(std::int64_t index, std::int64_t k) const;
  bool operator==(const Factor&) const = default;
};

/// One plain product, in the terms of BlockProduct.
struct Oriented {
  /// Number `index` of `product.count()`. Its c is dense.
  Oriented(const Product& product, std::int64_t index);

  Oriented piece(Range of_lines, Range of_positions) const;

  Factor scalars, vectors;
  std::int64_t lines, width, depth;
  char* c;
  DataType c_type;
  std::int64_t pitch;
  /// The lines are the columns of c.
  bool turned;
};

/// Which matrices are too large to be in a near cache, and so are prefetched.
struct Distant {
  bool a, b, c;

  static Distant of(const Product& product);
};

template <class Real>
class Multiplication {
 public:
  explicit Multiplication(const Kernels<Real>& kernels)
      : kernels_(kernels), transfer_(no_geometry, kernels) {}

  static constexpr int max_wanted = 3;

  /// Prefetches `wanted` on the way, and at the end the rows of a that follow the product's own.
  void run(const Oriented& product, Distant distant, std::span<const Lookahead> wanted = {});

 private:
  /// The lines that are packed, and prefetched, together.
  static constexpr int group_lines = 48;
  static constexpr Geometry no_geometry = {};

  std::int64_t tiles(std::int64_t lines, std::int64_t width) const;
  void place_vectors(const Factor& vectors, std::int64_t lines, int depth, BlockProduct<Real>& block);
  void place_scalars(const Factor& scalars, int depth, BlockProduct<Real>& block);
  void copy(const Factor& from, const Patch& patch, Lines<Real> out) const;

  const Kernels<Real>& kernels_;
  Transfer<Real> transfer_;
  /// What `vectors_` holds. The weights of a narrow layer are packed once for all of its rows.
  struct Packed {
    Factor source;
    int width, depth;

    bool operator==(const Packed&) const = default;
  } packed_ = {};
  Buffer<Real, packed_bytes / sizeof(Real)> vectors_;
  Buffer<Real, group_lines*(block_depth + max_lanes)> scalars_;
};

/// The threads that so many multiply-adds repay, with `other_cost` in the units of `threads_for`.
std::int64_t threads_for_product(const Threads& threads, const Product& product, int other_cost);

}  // namespace epifuse::detail::cpu
