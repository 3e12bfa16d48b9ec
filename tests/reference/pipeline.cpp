#include "reference/pipeline.hpp"

#include <Eigen/Core>

#include "reference/bounded.hpp"
#include "reference/formats.hpp"
#include "reference/philox.hpp"
#include "reference/product.hpp"

namespace epifuse::reference {
namespace {

using test::absent;
using test::Id;
using test::Kind;
using test::Step;

/// Every element of a tensor, in row-major order.
using Field = std::vector<Bounded>;
/// The values or the errors of a row or a column of a Field.
using Line = Eigen::Map<const Eigen::ArrayXd, 0, Eigen::InnerStride<>>;

struct Slice {
  Line values;
  Line errors;

  Slice(const Field& field, std::int64_t first, std::int64_t count, std::int64_t stride)
      : values(&field[first].value, count, Eigen::InnerStride<>(2 * stride)),
        errors(&field[first].error, count, Eigen::InnerStride<>(2 * stride)) {}
};

/// In extended precision, so that the reference adds nothing to the error of a long f64 sum.
template <class Expression>
double total(const Expression& terms) {
  return static_cast<double>(terms.template cast<long double>().sum());
}

bool is_wide(const test::Scenario& scenario) {
  // An integer product that is only stored, as s32, is exact.
  if (scenario.factor != absent && scenario.steps.empty() &&
      is_integer(scenario.arrays[scenario.factor].type) &&
      scenario.arrays[scenario.destination].type == DataType::s32)
    return true;
  const auto wide_scalars = [](const Step& step) { return step.scalars == DataType::f64; };
  const auto wide_array = [](const test::Array& array) { return array.type == DataType::f64; };
  return std::ranges::any_of(scenario.arrays, wide_array) ||
         std::ranges::any_of(scenario.steps, wide_scalars);
}

class Evaluator {
 public:
  Evaluator(const test::Scenario& scenario, bool tf32)
      : scenario_(scenario),
        shape_(scenario.shape()),
        size_(shape_.size()),
        math_(is_wide(scenario)),
        v_(scenario.factor == absent ? load(scenario.source) : multiply(scenario, tf32, math_)) {}

  Expectation run() {
    for (const Step& step : scenario_.steps) apply(step);
    store(scenario_.destination, v_);
    return std::move(expectation_);
  }

 private:
  struct Statistics {
    Bounded mean, variance, inv_std;
  };

  /// The array broadcast to the source's shape.
  Field load(Id id) const {
    const test::Array& array = scenario_.arrays[id];
    Field field;
    field.reserve(size_);
    for (const std::int64_t offset : test::broadcast_indices(array.shape, shape_))
      field.push_back(math_.held(array.values[offset]));
    return field;
  }

  Range range_of(Bounded x, DataType type) const {
    const Range anything = {-infinity, infinity};
    if (!x.known()) return anything;
    double lowest = x.value - x.error;
    double highest = x.value + x.error;
    if (type == DataType::s32 && !math_.wide()) {
      lowest = std::min(lowest, 2147483520.0);
      highest = std::min(highest, 2147483520.0);
    }
    const Range range = {round_to(type, lowest), round_to(type, highest)};
    // A type without infinities overflows to NaN, which has no place in the order.
    const bool overflows = std::isnan(range.lowest) || std::isnan(range.highest);
    const bool surely = std::isnan(range.lowest) && std::isnan(range.highest) && !x.straddles_zero();
    return overflows && !surely ? anything : range;
  }

  void store(Id id, const Field& field) {
    if (id == absent) return;
    std::vector<Range>& ranges = expectation_[id];
    ranges.reserve(field.size());
    for (const Bounded x : field) ranges.push_back(range_of(x, scenario_.arrays[id].type));
  }

  Bounded scalar(const Step& step, double value) const {
    return step.scalars == DataType::f32 ? Bounded{static_cast<float>(value)} : math_.held(value);
  }

  Field constant(Bounded value) const { return Field(size_, value); }

  Field combine(BinaryOp op, Field a, const Field& b) const {
    for (std::int64_t i = 0; i < size_; ++i) a[i] = math_.binary(op, a[i], b[i]);
    return a;
  }

  void update(BinaryOp op, const Field& w) { v_ = combine(op, std::move(v_), w); }

  Field activate(const Step& step, Form form, Field field) const {
    if (!step.function) return field;
    const auto [algorithm, alpha, beta] = *step.function;
    for (Bounded& x : field)
      x = math_.activation(algorithm, form, x, math_.held(alpha).value, math_.held(beta).value, 4);
    return field;
  }

  Field operand(const Step& step) const {
    return step.tensor == absent ? constant(scalar(step, step.scale))
                                 : activate(step, Form::value, load(step.tensor));
  }

  void apply(const Step& step) {
    switch (step.kind) {
      case Kind::with_derivative: store(step.tensor, activate(step, Form::derivative, v_)); [[fallthrough]];
      case Kind::activation: v_ = activate(step, Form::value, std::move(v_)); return;
      case Kind::backward: return update(BinaryOp::mul, activate(step, Form::derivative, load(step.tensor)));
      case Kind::backward_from_output:
        return update(BinaryOp::mul, activate(step, Form::derivative_from_output, load(step.tensor)));
      case Kind::binary: return update(step.op, operand(step));
      case Kind::select: return select(load(step.condition), operand(step));
      case Kind::bias: return affine(absent, step.tensor);
      case Kind::scale:
        return update(BinaryOp::mul,
                      combine(BinaryOp::mul, load(step.tensor), constant(scalar(step, step.scale))));
      case Kind::sum: {
        const Field old =
            combine(BinaryOp::sub, load(scenario_.destination), constant(scalar(step, step.zero_point)));
        return update(BinaryOp::add, combine(BinaryOp::mul, old, constant(scalar(step, step.scale))));
      }
      case Kind::quantize:
        update(BinaryOp::div, constant(scalar(step, step.scale)));
        return update(BinaryOp::add, constant(scalar(step, step.zero_point)));
      case Kind::dropout: {
        const Field mask = draw_mask(step);
        store(step.tensor, mask);
        return drop(step.p, mask);
      }
      case Kind::dropout_backward: return drop(step.p, load(step.tensor));
      case Kind::store: return store(step.tensor, v_);
      case Kind::column_sums: return sum_columns(step.tensor, v_, step.accumulate);
      case Kind::row_statistics: measure(step); return;
      case Kind::layernorm:
      case Kind::rmsnorm:
      case Kind::normalize:
        v_ = standardize(v_, step.kind == Kind::normalize ? given(step) : measure(step));
        return affine(step.gamma, step.beta);
      case Kind::layernorm_backward:
      case Kind::rmsnorm_backward: return norm_backward(step);
      case Kind::quantize_mx: return scale_blocks(step.tensor);
    }
  }

  void affine(Id factor, Id term) {
    if (factor != absent) update(BinaryOp::mul, load(factor));
    if (term != absent) update(BinaryOp::add, load(term));
  }

  void select(const Field& condition, const Field& other) {
    for (std::int64_t i = 0; i < size_; ++i) v_[i] = condition[i].value != 0 ? v_[i] : other[i];
  }

  Field draw_mask(const Step& step) const {
    const DropoutOptions& options = step.dropout;
    const Shape strides =
        test::strides_of(options.origin.rank > 0 ? options.global_shape : shape_, test::row_major);
    std::uint64_t first = options.first_index;
    for (int axis = 0; axis < options.origin.rank; ++axis) first += options.origin[axis] * strides[axis];
    Field mask;
    for (const std::int64_t index : test::offsets_of(shape_, strides)) {
      mask.push_back(
          {dropout_keeps(options.variant, step.p, step.seed, step.offset, first + index) ? 1.0 : 0.0});
    }
    return mask;
  }

  void drop(float p, const Field& mask) {
    if (p < 1) update(BinaryOp::mul, constant(math_.divide({1}, math_.subtract({1}, {p}))));
    select(p < 1 ? mask : constant({0}), constant({0}));
  }

  /// Relative to the sum of the terms' magnitudes: the worst case of adding them one by one, which equal
  /// terms come close to. Beyond a thousand terms it asks for partial sums.
  double summation_error(const Slice& terms) const {
    return (1 + std::min(static_cast<double>(terms.values.size()), 1024.0) / 2) * math_.epsilon();
  }

  Bounded sum(const Slice& terms) const {
    if (terms.errors.maxCoeff() == infinity) return unknown;
    const double magnitude = total(terms.values.isFinite().select(terms.values.abs(), 0.0));
    if (magnitude > math_.largest() / 2) return unknown;
    const double value = total(terms.values);
    if (!std::isfinite(value)) return {value};
    return {value, terms.errors.sum() + summation_error(terms) * magnitude};
  }

  void sum_columns(Id id, const Field& field, bool accumulate) {
    if (id == absent) return;
    const test::Values& old = scenario_.arrays[id].values;
    const auto width = static_cast<std::int64_t>(old.size());
    Field sums(width);
    for (std::int64_t j = 0; j < width; ++j) {
      if (size_ > 0) sums[j] = sum(Slice(field, j, size_ / width, width));
      if (accumulate) sums[j] = math_.add(sums[j], math_.loosen(math_.held(old[j]), 1));
    }
    store(id, sums);
  }

  std::int64_t count_rows(const Step& step) const {
    return test::slice(shape_, 0, step.axis < 0 ? step.axis + shape_.rank : step.axis).size();
  }

  Statistics statistics_of(const Slice& row, bool centred, double epsilon) const {
    const Bounded nan = {not_a_number};
    const Bounded no_mean = centred ? unknown : Bounded{};
    if (row.errors.maxCoeff() == infinity) return {no_mean, unknown, unknown};
    if (row.values.isNaN().any()) return {centred ? nan : no_mean, nan, nan};
    // A row's squares are asked to fit f64, and its differences the pipeline's type.
    const double peak = row.values.abs().maxCoeff();
    if (centred && peak == infinity) return {unknown, nan, nan};
    if (peak > (math_.wide() ? 1e150 : 1e37)) return {no_mean, unknown, unknown};

    const auto count = static_cast<double>(row.values.size());
    // Relative to the spread. Roundings of centred terms do not all lean one way, so they grow as a root.
    const double growth = (std::min({count, 8 + 2 * std::sqrt(count), 128.0}) + 4) * math_.epsilon();
    const double mean = centred ? total(row.values) / count : 0;
    const double variance = total((row.values - mean).square()) / count;
    const double deviation = std::sqrt(variance);
    // Neither the mean nor the deviation moves by more than the root mean square of the inputs' errors. An
    // f32 row is granted one rounding in proportion to its mean. An f64 row has no wider type to keep a
    // running mean in, and so is granted one for each merge.
    const double drift = (math_.wide() ? growth : math_.epsilon()) * std::abs(mean);
    const double moved = row.errors.matrix().stableNorm() / std::sqrt(count) + drift;
    const Bounded spread = {variance, moved * (2 * deviation + moved) + growth * variance + math_.smallest()};
    return {centred ? Bounded{mean, moved + growth * deviation + math_.smallest()} : no_mean,
            math_.limit(spread), math_.inverse_root({variance + epsilon, spread.error})};
  }

  std::vector<Statistics> measure(const Step& step) {
    const std::int64_t rows = count_rows(step);
    std::vector<Statistics> all(rows, {{not_a_number}, {not_a_number}, {not_a_number}});
    for (std::int64_t i = 0; i < rows && size_ > 0; ++i) {
      const std::int64_t width = size_ / rows;
      all[i] = statistics_of(Slice(v_, i * width, width, 1), step.kind != Kind::rmsnorm,
                             math_.held(step.epsilon).value);
    }
    Field means, variances, inv_stds, mean_squares;
    for (const auto& [mean, variance, inv_std] : all) {
      means.push_back(mean);
      variances.push_back(variance);
      inv_stds.push_back(inv_std);
      mean_squares.push_back(math_.add(variance, math_.multiply(mean, mean)));
    }
    store(step.mean, means);
    store(step.variance, variances);
    store(step.inv_std, inv_stds);
    store(step.mean_square, mean_squares);
    return all;
  }

  std::vector<Statistics> given(const Step& step) const {
    std::vector<Statistics> all(count_rows(step));
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto read = [&](Id id) {
        return id == absent ? Bounded{} : Bounded{scenario_.arrays[id].values[i]};
      };
      auto& [mean, variance, inv_std] = all[i];
      mean = read(step.mean);
      variance = step.mean_square == absent
                     ? read(step.variance)
                     : math_.binary(BinaryOp::max,
                                    math_.subtract(read(step.mean_square), math_.multiply(mean, mean)), {0});
      inv_std = step.inv_std != absent ? read(step.inv_std)
                                       : math_.inverse_root(math_.add(variance, math_.held(step.epsilon)));
    }
    return all;
  }

  Field standardize(Field x, const std::vector<Statistics>& rows) const {
    const std::size_t width = size_ > 0 ? size_ / rows.size() : 1;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Statistics& row = rows[i / width];
      x[i] = std::isnan(row.inv_std.value) ? row.inv_std
                                           : math_.multiply(math_.subtract(x[i], row.mean), row.inv_std);
    }
    return x;
  }

  void norm_backward(const Step& step) {
    const std::vector<Statistics> rows = given(step);
    const Field h = standardize(load(step.tensor), rows);
    sum_columns(step.dgamma, combine(BinaryOp::mul, v_, h), step.accumulate);
    sum_columns(step.dbeta, v_, step.accumulate);
    affine(step.gamma, absent);
    const Field products = combine(BinaryOp::mul, v_, h);
    for (std::size_t i = 0; i < rows.size() && size_ > 0; ++i) {
      const auto width = static_cast<std::int64_t>(size_ / rows.size());
      const auto first = static_cast<std::int64_t>(i) * width;
      const auto average = [&](const Field& field) {
        const Bounded value = math_.divide(sum(Slice(field, first, width, 1)), {static_cast<double>(width)});
        // Whether infinities meet, and give NaN, depends on how the formula is bracketed.
        return std::isinf(value.value) ? unknown : math_.loosen(value, 2);
      };
      const Bounded level = step.kind == Kind::layernorm_backward ? average(v_) : Bounded{};
      const Bounded slope = average(products);
      for (std::int64_t j = first; j < first + width; ++j) {
        Bounded g = math_.loosen(v_[j], 2);
        if (!step.global_statistics)
          g = math_.subtract(math_.subtract(g, level), math_.multiply(h[j], slope));
        v_[j] = math_.multiply(g, rows[i].inv_std);
      }
    }
  }

  void scale_blocks(Id id) {
    constexpr int block = 32;
    const double limit = scenario_.arrays[scenario_.destination].type == DataType::f8_e4m3 ? 448 : 57344;
    const auto exponent_for = [&](double peak) {
      return peak > 0 ? std::clamp(std::ilogb(peak) - std::ilogb(limit), -127, 127) : -127;
    };
    const bool as_bytes = scenario_.arrays[id].type == DataType::u8;
    Field scales;
    for (std::int64_t first = 0; first < size_; first += block) {
      const Slice group(v_, first, block, 1);
      const int exponent = exponent_for((group.values.abs() + group.errors).maxCoeff());
      Bounded scale = {std::ldexp(1.0, exponent)};
      if (!group.values.isFinite().all()) {
        scale = {not_a_number};
      } else if (group.errors.maxCoeff() == infinity ||
                 exponent != exponent_for((group.values.abs() - group.errors).maxCoeff())) {
        scale = unknown;
      }
      scales.push_back(as_bytes && scale.known() ? Bounded{std::isnan(scale.value) ? 255 : exponent + 127.0}
                                                 : scale);
      for (std::int64_t i = first; i < first + block; ++i) {
        v_[i] = math_.binary(BinaryOp::max, math_.binary(BinaryOp::min, math_.divide(v_[i], scale), {limit}),
                             {-limit});
      }
    }
    store(id, scales);
  }

  const test::Scenario& scenario_;
  Shape shape_;
  std::int64_t size_;
  Arithmetic math_;
  /// The value so far.
  Field v_;
  Expectation expectation_;
};

}  // namespace

Expectation evaluate(const test::Scenario& scenario, bool tf32) { return Evaluator(scenario, tf32).run(); }

}  // namespace epifuse::reference
