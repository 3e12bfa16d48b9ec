// One operation at one shape, type and layout, and the tensors that it runs on.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <epifuse/core/tensor.hpp>

#include "operations.hpp"

namespace epifuse::bench {

enum class Layout : std::uint8_t { right, left };

struct Case {
  const Operation* operation = nullptr;
  /// Of the result: rank 2 or 3. A row is the last axis.
  Shape shape;
  DataType type = DataType::f32;
  Layout layout = Layout::right;
  /// Elements added to the leading dimension of each full-size tensor, and to the address of every tensor.
  std::int64_t pad = 0;
  std::int64_t misalign = 0;
  /// A product's inner extent, K.
  std::int64_t depth = 0;

  [[nodiscard]] std::int64_t columns() const { return shape[shape.rank - 1]; }
  [[nodiscard]] std::int64_t rows() const { return shape.size() / columns(); }
  [[nodiscard]] bool is_dense() const { return pad == 0 && misalign == 0; }
};

/// A tensor, and the same memory as a matrix whose rows are numbered in memory order. A stride is 0 on an
/// axis that the tensor lacks.
struct Buffer {
  Tensor tensor;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  /// From the first element to the end of the last.
  std::size_t span_bytes = 0;
};

/// The tensors of one call. Those that the operation lacks are absent.
struct Buffers {
  std::array<Buffer, slot_count> slots;

  Buffer& at(Slot slot) { return slots[static_cast<std::size_t>(slot)]; }
  [[nodiscard]] const Buffer& at(Slot slot) const { return slots[static_cast<std::size_t>(slot)]; }
  const Tensor& operator[](Slot slot) const { return at(slot).tensor; }
};

/// A variant has no way to run a case. The case is skipped; it has not failed.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws Unsupported if the op does not exist in the case's type or at its shape.
void require_valid(const Case& problem);

/// Types, shapes and strides, with no addresses yet.
Buffers describe_buffers(const Case& problem);

/// Each input read once and each output written once, in whole sectors.
std::size_t compulsory_bytes(const Case& problem, std::size_t sector_bytes);

/// As "op/64x768/f32/right".
std::string to_string(const Case& problem);

}  // namespace epifuse::bench
