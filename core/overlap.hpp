// Exact tests of whether strided tensors share memory.
#pragma once

#include <cstdint>

#include <epifuse/core/tensor.hpp>

namespace epifuse::detail {

/// The addresses [begin, end) that a tensor lies within.
struct Span {
  std::intptr_t begin;
  std::intptr_t end;

  bool meets(const Span& other) const { return begin < other.end && other.begin < end; }
};

/// Empty, at address 0, for a tensor without elements.
inline Span span_of(const Tensor& tensor) {
  const std::intptr_t size = size_of(tensor.type);
  const auto first = reinterpret_cast<std::intptr_t>(tensor.data);
  Span span{first, first + size};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 0) return {0, 0};
    const std::intptr_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis] * size;
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

/// Whether some byte belongs to both. Strides too irregular to decide quickly count as overlapping.
bool overlap(const Tensor& a, const Tensor& b);

/// Whether two of a tensor's elements have one address.
bool overlaps_itself(const Tensor& tensor);

/// Whether both put the same elements, of one size, at the same addresses. Leading axes of 1 do not count.
bool coincide(const Tensor& a, const Tensor& b);

}  // namespace epifuse::detail
