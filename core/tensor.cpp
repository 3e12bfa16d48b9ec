#include <epifuse/core/tensor.hpp>

#include <algorithm>

#include <epifuse/core/error.hpp>

namespace epifuse {

Shape::Shape(std::span<const std::int64_t> list) : rank(static_cast<int>(list.size())) {
  if (list.size() > max_rank) {
    throw Error("epifuse: a shape has " + std::to_string(list.size()) + " axes; the limit is " +
                std::to_string(max_rank));
  }
  std::ranges::copy(list, values);
}

bool Shape::is_single() const {
  return rank >= 0 && rank <= max_rank && std::count(values, values + rank, 1) == rank;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(shape[axis]);
  }
  return text + "]";
}

namespace {

Tensor dense(const void* data, DataType type, const Shape& shape, bool last_axis_first) {
  Tensor tensor{const_cast<void*>(data), type, shape, shape};
  // The extents are not checked yet, so their product may wrap.
  std::uint64_t stride = 1;
  for (int i = 0; i < shape.rank; ++i) {
    const int axis = last_axis_first ? shape.rank - 1 - i : i;
    tensor.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return tensor;
}

}  // namespace

Tensor Tensor::row_major(const void* data, DataType type, const Shape& shape) {
  return dense(data, type, shape, true);
}

Tensor Tensor::column_major(const void* data, DataType type, const Shape& shape) {
  return dense(data, type, shape, false);
}

void detail::adapt(Adaptation how, Tensor& tensor) {
  const int rank = tensor.rank();
  const auto require = [&](bool good, const char* rule) {
    if (!good) throw Error(std::string("epifuse::") + rule + ", but the shape is " + to_string(tensor.shape));
  };
  if (how == Adaptation::transpose) {
    require(rank >= 2 && rank <= max_rank, "transpose: the rank must be 2 to 6");
    std::swap(tensor.shape[rank - 1], tensor.shape[rank - 2]);
    std::swap(tensor.strides[rank - 1], tensor.strides[rank - 2]);
  } else if (how == Adaptation::per_row) {
    require(rank >= 0 && rank < max_rank, "per_row: the rank must be 5 or less");
    tensor.shape[tensor.shape.rank++] = 1;
    tensor.strides.rank = tensor.shape.rank;
  } else {
    require(rank == 1, "per_column: the rank must be 1");
  }
}

}  // namespace epifuse
