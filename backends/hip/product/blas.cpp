#include <epifuse/backends/hip/product/blas.hpp>

#include <algorithm>
#include <limits>
#include <utility>

namespace epifuse::detail::hip::blas {
namespace {

constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();

std::optional<Matrix> matrix_of(const Matrices& matrices, std::int64_t rows, std::int64_t columns,
                                bool batched) {
  const std::int64_t batch_stride = batched ? matrices.batch_strides[0] : 0;
  for (const bool transposed : {false, true}) {
    const auto [length, lines] = transposed ? std::pair(columns, rows) : std::pair(rows, columns);
    const std::int64_t step = transposed ? matrices.column_stride : matrices.row_stride;
    const std::int64_t leading = lines == 1   ? length
                                 : transposed ? matrices.row_stride
                                              : matrices.column_stride;
    if ((step == 1 || length == 1) && leading >= length && leading <= most && batch_stride >= 0)
      return Matrix{matrices.data, matrices.type, transposed, leading, batch_stride};
  }
  return {};
}

template <class T>
constexpr T one_and_zero[2] = {1, 0};

}  // namespace

const void* Gemm::alpha() const {
  if (sum == DataType::f64) return one_and_zero<double>;
  if (sum == DataType::f32) return one_and_zero<float>;
  return one_and_zero<std::int32_t>;
}

const void* Gemm::beta() const { return static_cast<const char*>(alpha()) + size_of(sum); }

std::optional<Gemm> Gemm::of(const Product& product, bool tf32) {
  if (product.k == 0 || product.batch_rank > 1 || product.parts > 1) return {};
  if (std::max({product.m, product.n, product.k, product.batches()}) > most) return {};
  if (product.a.type == DataType::u8 || product.b.type == DataType::u8) return {};
  const bool batched = product.batch_rank > 0;
  const auto a = matrix_of(product.a, product.m, product.k, batched);
  const auto b = matrix_of(product.b, product.k, product.n, batched);
  const auto c = matrix_of(product.c, product.m, product.n, batched);
  if (!a || !b || !c) return {};
  Gemm gemm{*a,
            *b,
            *c,
            product.m,
            product.n,
            product.k,
            product.batches(),
            accumulator_of(a->type, b->type),
            tf32 && a->type == DataType::f32};
  if (c->transposed) {
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.m, gemm.n);
    for (Matrix* each : {&gemm.a, &gemm.b, &gemm.c}) each->transposed = !each->transposed;
  }
  return gemm;
}

}  // namespace epifuse::detail::hip::blas
