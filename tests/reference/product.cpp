#include "reference/product.hpp"

#include <bit>

#include <Eigen/Core>

#include "reference/formats.hpp"

namespace epifuse::reference {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The largest power of two that divides all of the finite values.
double grain_of(const test::Values& values) {
  int least = 1000;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1075;
    least = std::min(least, exponent + std::countr_zero(bits | std::uint64_t{1} << 52));
  }
  return std::ldexp(1.0, least);
}

}  // namespace

std::vector<Bounded> multiply(const test::Scenario& scenario, bool tf32, const Arithmetic& pipeline) {
  const test::Array& a = scenario.arrays[scenario.source];
  const test::Array& b = scenario.arrays[scenario.factor];
  const Shape shape = scenario.shape();
  const std::int64_t m = shape[shape.rank - 2];
  const std::int64_t n = shape[shape.rank - 1];
  const std::int64_t k = a.shape[a.shape.rank - 1];
  const auto batch_axes = [](const Shape& whole) { return test::slice(whole, 0, whole.rank - 2); };
  const auto of_a = test::broadcast_indices(batch_axes(a.shape), batch_axes(shape));
  const auto of_b = test::broadcast_indices(batch_axes(b.shape), batch_axes(shape));

  const Arithmetic sums(a.type == DataType::f64);
  // Relative to the sum of the terms' magnitudes: k roundings to nearest, as in any order of adding, and
  // room for the truncation in a matrix core's last step. TF32 cuts each factor to 11 bits.
  const bool cut = tf32 && a.type == DataType::f32;
  const double growth = (2 + static_cast<double>(k) / 2) * sums.epsilon() + (cut ? 0x1p-9 : 0);
  // Up to this magnitude every partial sum is a whole number of grains that fits, so no order rounds.
  const double grain = grain_of(a.values) * grain_of(b.values);
  const double exact = cut || grain < sums.smallest() ? 0 : grain / sums.epsilon();

  std::vector<Bounded> field;
  field.reserve(shape.size());
  for (std::size_t batch = 0; batch < of_a.size(); ++batch) {
    Matrix left = Eigen::Map<const Matrix>(a.values.data() + of_a[batch] * m * k, m, k);
    Matrix right = Eigen::Map<const Matrix>(b.values.data() + of_b[batch] * k * n, k, n);
    const Matrix values = left * right;
    left = left.cwiseAbs();
    right = right.cwiseAbs();
    const Matrix magnitudes = left * right;
    for (std::int64_t i = 0; i < m * n; ++i) {
      const double value = values.data()[i];
      const double magnitude = magnitudes.data()[i];
      if (is_integer(a.type)) {
        field.push_back(pipeline.held(value));
      } else if (std::isfinite(value) && magnitude > sums.largest() / 2) {
        field.push_back(unknown);
      } else if (!std::isfinite(value) || magnitude <= exact) {
        field.push_back({value});
      } else {
        field.push_back({value, growth * magnitude + static_cast<double>(k) * sums.smallest()});
      }
    }
  }
  return field;
}

}  // namespace epifuse::reference
