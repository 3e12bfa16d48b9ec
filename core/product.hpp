// A batch of matrix products, c = a b, as plain strides: what every way of multiplying takes.
#pragma once

#include <cstdint>

#include <epifuse/core/tensor.hpp>

namespace epifuse::detail {

inline constexpr int max_batch_axes = max_rank - 2;

/// Layers up to this wide are multiplied and finished in one kernel.
inline constexpr int narrow_columns = 256;

/// The type in which products of these factors are summed, or `none` if they cannot be multiplied.
constexpr DataType accumulator_of(DataType a, DataType b) {
  using enum DataType;
  if ((a == s8 || a == u8) && (b == s8 || b == u8)) return s32;
  if (a != b) return none;
  return a == f64 ? f64 : a == f32 || a == f16 || a == bf16 ? f32 : none;
}

/// Strides count elements, have any sign, and are 0 on an axis of extent 1 or one that broadcasts.
struct Matrices {
  char* data;
  DataType type;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t batch_strides[max_batch_axes];

  /// The last two axes of `tensor`. Its others broadcast to `batch_rank` axes.
  static Matrices of(const Tensor& tensor, int batch_rank);
};

/// a is m x k, b is k x n, and c is m x n. Only k may be 0.
struct Product {
  Matrices a, b, c;
  std::int64_t m, n, k;
  int batch_rank;
  std::int64_t batch_extents[max_batch_axes];
  /// A product that is not batched may be split along k, to keep more threads busy. Each part then has a c
  /// of its own, m n elements after the last, and takes `part_depth` terms or what is left.
  std::int64_t parts;
  std::int64_t part_depth;

  /// Joins batch axes with each other and with m where the strides allow.
  static Product of(const Tensor& a, const Tensor& b, const Tensor& c);

  std::int64_t batches() const {
    std::int64_t size = 1;
    for (int axis = 0; axis < batch_rank; ++axis) size *= batch_extents[axis];
    return size;
  }
  std::int64_t count() const { return batches() * parts; }

  /// One of the `count()` plain products: where its matrices start, in elements, and its k.
  struct One {
    std::int64_t a, b, c, k;
  };

  EPIFUSE_FUNCTION One at(std::int64_t index) const {
    if (batch_rank == 0) {
      const std::int64_t done = index * part_depth;
      return {done * a.column_stride, done * b.row_stride, index * m * n,
              k - done < part_depth ? k - done : part_depth};
    }
    One one{0, 0, 0, k};
    EPIFUSE_ROLLED
    for (int axis = batch_rank - 1; axis >= 0; --axis) {
      const std::int64_t place = axis == 0 ? index : index % batch_extents[axis];
      if (axis > 0) index /= batch_extents[axis];
      one.a += place * a.batch_strides[axis];
      one.b += place * b.batch_strides[axis];
      one.c += place * c.batch_strides[axis];
    }
    return one;
  }
};

/// Calls `function(A{}, B{})` with the C++ types of a valid pair of factors.
template <class Function>
void visit_factors(DataType a, DataType b, const Function& function) {
  visit(a, [&]<class A>(A) {
    visit(b, [&]<class B>(B) {
      if constexpr (accumulator_of(data_type_of<A>, data_type_of<B>) != DataType::none) function(A{}, B{});
    });
  });
}

template <class A, class B>
using Accumulator = Storage<accumulator_of(data_type_of<A>, data_type_of<B>)>;

}  // namespace epifuse::detail
