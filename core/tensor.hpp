// Plain descriptions of the caller's memory. They own nothing.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include <epifuse/core/storage.hpp>

namespace epifuse {

inline constexpr int max_rank = 6;

/// Up to `max_rank` extents, strides or coordinates.
struct Shape {
  int rank = 0;
  std::int64_t values[max_rank] = {};

  Shape() = default;
  Shape(std::span<const std::int64_t> list);
  Shape(std::initializer_list<std::int64_t> list) : Shape(std::span(list.begin(), list.size())) {}

  std::int64_t& operator[](int axis) { return values[axis]; }
  std::int64_t operator[](int axis) const { return values[axis]; }
  /// The product of the values.
  std::int64_t size() const {
    std::int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= values[axis];
    return product;
  }
  /// Every value is 1. Unlike `size`, this suits a shape that is not checked yet.
  bool is_single() const;
  bool operator==(const Shape&) const = default;
};

/// As "[4, 5]".
std::string to_string(const Shape& shape);

/// Which processors can reach a tensor. `any` is not checked.
enum class Memory : std::uint8_t { any, host, device };

/// A tensor whose type and rank are run-time values. It stands wherever a View does, and as a scalar when
/// its rank is 0. A default-constructed one is an absent optional argument.
struct Tensor {
  void* data = nullptr;
  DataType type = DataType::none;
  Shape shape;
  /// In elements, of any sign.
  Shape strides;
  Memory memory = Memory::any;

  /// A dense tensor whose last axis is contiguous.
  static Tensor row_major(const void* data, DataType type, const Shape& shape);
  /// A dense tensor whose first axis is contiguous.
  static Tensor column_major(const void* data, DataType type, const Shape& shape);

  bool present() const { return type != DataType::none; }
  int rank() const { return shape.rank; }
};

namespace detail {

enum class Adaptation : std::uint8_t { transpose, per_row, per_column };

/// Rewrites the description as the operand wrapper of that name asks, or throws if its rank does not suit.
void adapt(Adaptation how, Tensor& tensor);

}  // namespace detail
}  // namespace epifuse
