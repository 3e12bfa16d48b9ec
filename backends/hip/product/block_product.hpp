// The product of some rows of a and some columns of b, by one block. Each wave holds a tile of the results.
//
// The factors pass through shared memory in chunks of k, two buffers each, so that one chunk arrives while
// the other is multiplied. A resident b has one buffer that holds all of it, and is copied once.
#pragma once

#include <epifuse/backends/hip/product/factor_copy.hpp>
#include <epifuse/backends/hip/product/mfma_tile.hpp>
#include <epifuse/backends/hip/product/mma_tile.hpp>
#include <epifuse/backends/hip/product/scalar_tile.hpp>

namespace epifuse::detail::hip {

template <class A, class B>
struct BlockProduct {
  using Copy = FactorCopy<sizeof(A)>;

  const BlockLayout& layout;
  /// The block's first row and first column, and how many of each exist.
  const char* a;
  const char* b;
  int rows;
  int columns;
  std::int64_t k;

  /// Starts to copy the chunk from term `done` on. No thread may still read that buffer.
  EPIFUSE_DEVICE void start(std::int64_t done, int buffer, bool with_b) const {
    const auto copy = [&](const FactorLayout& factor, const char* first, int count) {
      Copy(factor, displaced(const_cast<char*>(first), done * factor.depth_stride), count,
           terms(done, factor))
          .start(buffer_of(factor, buffer));
    };
    copy(layout.a, a, rows);
    if (with_b) copy(layout.b, b, columns);
  }

  /// Follows `start(0, 0, ...)`. Calls visit(row, column, values) as a tile does, after at least one barrier.
  template <class Visit>
  EPIFUSE_DEVICE void finish(const Visit& visit) const {
#if defined(EPIFUSE_HAS_MMA)
    if constexpr (std::is_same_v<A, float>) {
      if (!layout.tf32) return finish_with<ScalarTile<A, B>>(visit);
    }
    finish_with<MmaTile<A, B>>(visit);
#elif defined(EPIFUSE_HAS_MFMA)
    finish_with<std::conditional_t<mfma_takes<A>, MfmaTile<A, B>, ScalarTile<A, B>>>(visit);
#else
    finish_with<ScalarTile<A, B>>(visit);
#endif
  }

 private:
  static EPIFUSE_DEVICE unsigned char* buffer_of(const FactorLayout& factor, int buffer) {
    return dynamic_shared_memory<unsigned char>() + factor.start + buffer * factor.buffer_bytes;
  }

  EPIFUSE_DEVICE int terms(std::int64_t done, const FactorLayout& factor) const {
    return k - done < factor.depth ? static_cast<int>(k - done) : factor.depth;
  }

  template <class T>
  static EPIFUSE_DEVICE SharedFactor<T> shared(const FactorLayout& factor, int buffer, int row, int term) {
    SharedFactor<T> part{buffer_of(factor, buffer), factor.pitch, factor.k_major};
    part.first += part.offset(row, term);
    return part;
  }

  template <class Tile, class Visit>
  EPIFUSE_DEVICE void finish_with(const Visit& visit) const {
    const auto wave = static_cast<int>(unhoisted<unsigned>(threadIdx.x) / wave_size());
    const int first_row = (wave >> layout.column_bits) * wave_rows(sizeof(typename Tile::Sum));
    const int first_column = (wave & ((1 << layout.column_bits) - 1)) * wave_columns;
    const bool works = first_row < rows && first_column < columns;
    Tile tile;
    std::int64_t done = 0;
    int buffer = 0;
    do {
      Copy::await();
      __syncthreads();
      if (done + layout.a.depth < k) start(done + layout.a.depth, 1 - buffer, !layout.resident);
      if (works) {
        tile.multiply(shared<A>(layout.a, buffer, first_row, 0),
                      shared<B>(layout.b, layout.resident ? 0 : buffer, first_column,
                                layout.resident ? static_cast<int>(done) : 0),
                      padded_depth<sizeof(A)>(terms(done, layout.a)));
      }
      done += layout.a.depth;
      buffer = 1 - buffer;
    } while (done < k);
    if (!works) return;
    tile.for_each(layout, [&](int row, int column, const auto& values) {
      visit(first_row + row, first_column + column, values);
    });
  }
};

/// How many of a block's `most` rows or columns exist, if `left` do from its first on.
EPIFUSE_DEVICE int at_most(std::int64_t left, int most) {
  return left < most ? static_cast<int>(left) : most;
}

}  // namespace epifuse::detail::hip
