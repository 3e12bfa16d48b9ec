// The platform's GEMM, cuBLASLt or rocBLAS, if the build has one.
#pragma once

#include <optional>

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/product.hpp>

namespace epifuse::detail::hip::blas {

#if defined(EPIFUSE_BLAS_CUBLAS) || defined(EPIFUSE_BLAS_ROCBLAS)
inline constexpr bool available = true;
#else
inline constexpr bool available = false;
#endif

/// Column-major, as the libraries want it.
struct Matrix {
  void* data;
  DataType type;
  /// What is stored is the transpose of the factor.
  bool transposed;
  std::int64_t leading;
  std::int64_t batch_stride;
};

/// c = a b + bias, for m x n results. The sums are in `sum`, and are rounded once if c is narrower.
struct Gemm {
  Matrix a, b, c;
  std::int64_t m, n, k, batches;
  DataType sum;
  bool tf32;
  /// Null, or a contiguous value for each of the m rows. Both it and c must then have the type of the sums.
  const void* bias = nullptr;

  /// 1 and 0, in the type of the sums.
  const void* alpha() const;
  const void* beta() const;

  /// Fails if the libraries have no such call. If c is row-major, this is the transposed product.
  static std::optional<Gemm> of(const Product& product, bool tf32);
};

/// Readies the library for the calling thread's device. Returns true if that is its first use since `close`.
bool open(int device);

/// Releases all that `open` made.
void close();

/// Returns false, having started nothing, if the library has no kernel for the call.
bool multiply(const Gemm& gemm, int device, Stream stream, void* workspace, std::size_t bytes);

}  // namespace epifuse::detail::hip::blas
