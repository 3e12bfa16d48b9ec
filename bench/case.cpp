#include "case.hpp"

#include <algorithm>

namespace epifuse::bench {
namespace {

enum class Extent : std::uint8_t { full, factor, per_column, per_row, per_block };

Extent extent_of(const Case& problem, Slot slot) {
  switch (slot) {
    case Slot::source:
    case Slot::weights: return problem.operation->is_product() ? Extent::factor : Extent::full;
    case Slot::other:
    case Slot::destination:
    case Slot::derivative: return Extent::full;
    case Slot::row_mean:
    case Slot::row_mean_square:
    case Slot::mean:
    case Slot::variance: return Extent::per_row;
    case Slot::block_scales: return Extent::per_block;
    default: return Extent::per_column;
  }
}

DataType type_of(const Case& problem, Slot slot) {
  const bool integer = problem.type == DataType::s32 || problem.type == DataType::s8;
  const DataType real = integer ? DataType::f32 : problem.type;
  if (slot == Slot::source || slot == Slot::weights) return problem.type;
  if (slot == Slot::block_scales) return DataType::e8m0;
  if (extent_of(problem, slot) == Extent::per_row) return real == DataType::f64 ? real : DataType::f32;
  if (slot == Slot::destination && problem.operation->has(Kind::quantize)) return DataType::s8;
  if (slot == Slot::destination && problem.operation->has(Kind::quantize_mx)) return DataType::f8_e4m3;
  return real;
}

Buffer describe_matrix(const Case& problem, DataType type, std::int64_t columns, std::int64_t pad) {
  const bool right = problem.layout == Layout::right;
  Buffer buffer;
  buffer.row_stride = right ? columns + pad : 1;
  buffer.column_stride = right ? 1 : problem.rows() + pad;
  const std::int64_t step = buffer.row_stride;
  const Shape& shape = problem.shape;
  if (shape.rank == 2) {
    buffer.tensor = {nullptr, type, {shape[0], columns}, {step, buffer.column_stride}};
  } else {
    buffer.tensor = {nullptr,
                     type,
                     {shape[0], shape[1], columns},
                     {right ? shape[1] * step : step, right ? step : shape[0] * step, buffer.column_stride}};
  }
  return buffer;
}

/// A transposed factor is a matrix in the other layout.
Buffer describe_factor(const Case& problem, Slot slot) {
  const bool left = slot == Slot::source;
  Case factor = problem;
  factor.shape = left ? Shape{problem.rows(), problem.depth} : Shape{problem.depth, problem.columns()};
  if (problem.operation->factors == (left ? Factors::left_transposed : Factors::right_transposed)) {
    factor.layout = problem.layout == Layout::right ? Layout::left : Layout::right;
  }
  return describe_matrix(factor, problem.type, factor.columns(), problem.pad);
}

Buffer describe_buffer(const Case& problem, Slot slot) {
  const DataType type = type_of(problem, slot);
  switch (extent_of(problem, slot)) {
    case Extent::factor: return describe_factor(problem, slot);
    case Extent::full: return describe_matrix(problem, type, problem.columns(), problem.pad);
    case Extent::per_block: return describe_matrix(problem, type, problem.columns() / mx_block_width, 0);
    case Extent::per_column: return {Tensor::row_major(nullptr, type, {problem.columns()}), 0, 1};
    case Extent::per_row: break;
  }
  const Shape leading(std::span(problem.shape.values, static_cast<std::size_t>(problem.shape.rank - 1)));
  const auto dense = problem.layout == Layout::right ? Tensor::row_major : Tensor::column_major;
  return {dense(nullptr, type, leading), 1, 0};
}

}  // namespace

void require_valid(const Case& problem) {
  const Operation& operation = *problem.operation;
  if ((problem.type == DataType::s8) != (operation.is_product() && operation.has(Kind::scale))) {
    throw Unsupported("s8 and gemm_quantized go together");
  }
  if (problem.type == DataType::s32 && !operation.has(Kind::scale)) {
    throw Unsupported("s32 is for postops only");
  }
  if (operation.has(Kind::quantize_mx) && problem.columns() % mx_block_width != 0) {
    throw Unsupported("mx needs a width that 32 divides");
  }
}

Buffers describe_buffers(const Case& problem) {
  Buffers buffers;
  for (const Slot slot : problem.operation->slots()) {
    Buffer& buffer = buffers.at(slot) = describe_buffer(problem, slot);
    const Tensor& tensor = buffer.tensor;
    std::int64_t last = 0;
    for (int axis = 0; axis < tensor.rank(); ++axis) last += (tensor.shape[axis] - 1) * tensor.strides[axis];
    buffer.span_bytes = static_cast<std::size_t>((last + 1) * size_of(tensor.type));
  }
  return buffers;
}

std::size_t compulsory_bytes(const Case& problem, std::size_t sector_bytes) {
  const Buffers buffers = describe_buffers(problem);
  std::size_t total = 0;
  for (const Slot slot : problem.operation->slots()) {
    const Buffer& buffer = buffers.at(slot);
    const auto dense = static_cast<std::size_t>(buffer.tensor.shape.size() * size_of(buffer.tensor.type));
    const Shape& shape = buffer.tensor.shape;
    const std::int64_t columns = shape[shape.rank - 1];
    const auto lines = static_cast<std::size_t>(buffer.column_stride == 1 ? shape.size() / columns : columns);
    const std::size_t sectors = (dense / lines + sector_bytes - 1) / sector_bytes;
    total += dense == buffer.span_bytes ? dense : std::min(buffer.span_bytes, lines * sectors * sector_bytes);
  }
  return total;
}

std::string to_string(const Case& problem) {
  std::string text = problem.operation->name;
  for (int axis = 0; axis < problem.shape.rank; ++axis) {
    text += axis == 0 ? '/' : 'x';
    text += std::to_string(problem.shape[axis]);
  }
  if (problem.depth != 0) text += 'x' + std::to_string(problem.depth);
  text += '/';
  text += name(problem.type);
  text += problem.layout == Layout::right ? "/right" : "/left";
  if (problem.pad != 0) text += "+pad" + std::to_string(problem.pad);
  if (problem.misalign != 0) text += "+mis" + std::to_string(problem.misalign);
  return text;
}

}  // namespace epifuse::bench
