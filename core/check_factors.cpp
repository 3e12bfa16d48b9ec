#include <algorithm>
#include <limits>

#include <epifuse/core/check.hpp>
#include <epifuse/core/product.hpp>

namespace epifuse::detail {
namespace {

/// The most products of two such factors whose sum, and every partial sum, is sure to fit s32.
std::int64_t most_terms(DataType a, DataType b) {
  const auto largest = [](DataType type) { return type == DataType::u8 ? 255 : 128; };
  return std::numeric_limits<std::int32_t>::max() / (largest(a) * largest(b));
}

}  // namespace

Tensor check_factors(const Call& call) {
  const Tensor& a = call.factors()[0].tensor;
  const Tensor& b = call.factors()[1].tensor;
  const auto refuse = [&](const std::string& reason) {
    call.refuse("matmul of a " + to_string(a.shape) + " and b " + to_string(b.shape) + ": " + reason);
  };
  if (a.rank() < 2 || b.rank() < 2) refuse("each needs at least 2 axes");
  const DataType type = accumulator_of(a.type, b.type);
  if (type == DataType::none) {
    refuse(std::string("they are ") + name(a.type) + " and " + name(b.type) +
           ", but must both be f64, f32, f16 or bf16, or each be s8 or u8");
  }
  const std::int64_t k = a.shape[a.rank() - 1];
  if (k != b.shape[b.rank() - 2]) {
    refuse("the inner dimensions, " + std::to_string(k) + " and " + std::to_string(b.shape[b.rank() - 2]) +
           ", differ");
  }
  if (type == DataType::s32 && k > most_terms(a.type, b.type)) {
    refuse(std::string("a sum of more than ") + std::to_string(most_terms(a.type, b.type)) + " products of " +
           name(a.type) + " and " + name(b.type) + " could overflow s32");
  }

  Shape shape;
  shape.rank = std::max(a.rank(), b.rank());
  for (int from_end = 1; from_end <= shape.rank; ++from_end) {
    const std::int64_t of_a = from_end == 1 || from_end > a.rank() ? 1 : a.shape[a.rank() - from_end];
    const std::int64_t of_b = from_end == 2 || from_end > b.rank() ? 1 : b.shape[b.rank() - from_end];
    if (of_a != of_b && of_a != 1 && of_b != 1) refuse("their batch axes do not broadcast");
    shape[shape.rank - from_end] = of_a == 1 ? of_b : of_a;
  }
  if (!is_possible(shape)) refuse("the product has too many elements");
  return Tensor::row_major(nullptr, type, shape);
}

}  // namespace epifuse::detail
