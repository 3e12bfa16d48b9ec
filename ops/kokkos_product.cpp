// The matrix product as one Kokkos kernel, for any types, strides and batches.
//
// A work item sums a square tile of c in registers. The tiles of neighbouring items interleave their columns,
// so that on a GPU a wave reads b contiguously and shares its elements of a. Terms are summed in short runs,
// which keeps the rounding error of a long sum small.
#include <epifuse/ops/kokkos_product.hpp>

#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {

inline constexpr int product_tile = 4;

template <class A, class B>
struct KokkosProduct {
  using Sum = Accumulator<A, B>;
  static constexpr int T = product_tile;
  static constexpr int run_depth = 256;

  Product product;
  /// The items whose columns interleave.
  int lanes;
  std::int64_t row_tiles;
  std::int64_t column_tiles;

  KOKKOS_FUNCTION void operator()(std::int64_t item) const {
    const Product::One one = product.at(item / (row_tiles * column_tiles));
    const std::int64_t first_row = item / column_tiles % row_tiles * T;
    const std::int64_t tile = item % column_tiles;
    const std::int64_t first_column = tile / lanes * lanes * T + tile % lanes;
    // Rows and columns past the end repeat the last, and are not stored.
    std::int64_t rows[T];
    std::int64_t columns[T];
    for (int i = 0; i < T; ++i) {
      const std::int64_t column = first_column + std::int64_t{i} * lanes;
      rows[i] = one.a + (first_row + i < product.m ? first_row + i : product.m - 1) * product.a.row_stride;
      columns[i] = one.b + (column < product.n ? column : product.n - 1) * product.b.column_stride;
    }
    Sum totals[T][T] = {};
    for (std::int64_t k = 0; k < one.k; k += run_depth) add_run(rows, columns, k, one.k - k, totals);
    for (int i = 0; i < T; ++i) {
      for (int j = 0; j < T; ++j) {
        const std::int64_t column = first_column + std::int64_t{j} * lanes;
        if (first_row + i >= product.m || column >= product.n) continue;
        reinterpret_cast<Sum*>(product.c.data)[one.c + (first_row + i) * product.c.row_stride +
                                               column * product.c.column_stride] = totals[i][j];
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_run(const std::int64_t* rows, const std::int64_t* columns,
                                           std::int64_t first, std::int64_t left, Sum (&totals)[T][T]) const {
    Sum sums[T][T] = {};
    for (std::int64_t k = first; k < first + (left < run_depth ? left : run_depth); ++k) {
      Sum of_a[T];
      Sum of_b[T];
      for (int i = 0; i < T; ++i) {
        // NOLINTBEGIN(bugprone-signed-char-misuse): s8 is a number.
        of_a[i] = reinterpret_cast<const A*>(product.a.data)[rows[i] + k * product.a.column_stride];
        of_b[i] = reinterpret_cast<const B*>(product.b.data)[columns[i] + k * product.b.row_stride];
        // NOLINTEND(bugprone-signed-char-misuse)
      }
      for (int i = 0; i < T; ++i) {
        for (int j = 0; j < T; ++j) sums[i][j] = multiply_add(of_a[i], of_b[j], sums[i][j]);
      }
    }
    for (int i = 0; i < T; ++i) {
      for (int j = 0; j < T; ++j) totals[i][j] += sums[i][j];
    }
  }
};

template <class Space>
std::int64_t KokkosMultiplier<Space>::parts_for(const Product& product) const {
  return parts_to_fill(product, product_tile, is_host_space<Space> ? 1 << 8 : 1 << 16, 1024);
}

template <class Space>
void KokkosMultiplier<Space>::multiply(const Product& product, void* /*workspace*/) const {
  const int lanes = is_host_space<Space> || product.n < 16 * product_tile ? 1 : 16;
  const std::int64_t row_tiles = divide_up(product.m, product_tile);
  const std::int64_t column_tiles = divide_up(product.n, std::int64_t{product_tile} * lanes) * lanes;
  const Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>> items(
      space_, 0, product.count() * row_tiles * column_tiles);
  visit_factors(product.a.type, product.b.type, [&]<class A, class B>(A, B) {
    Kokkos::parallel_for("epifuse::matmul", light_weight(items),
                         KokkosProduct<A, B>{product, lanes, row_tiles, column_tiles});
  });
  wait_for_host_kernel(space_);
}

#define EPIFUSE_ROW(Space) template class KokkosMultiplier<Space>;
EPIFUSE_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
