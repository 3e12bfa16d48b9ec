#include "support/draw.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/products.hpp"
#include "support/random.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

class Drawer {
 public:
  Drawer(std::uint64_t seed, bool common, bool product = false)
      : random_(seed),
        type_(random_.pick({f32, f32, f16, bf16, f64})),
        mixed_(!common && random_.chance(0.5)),
        irregular_(random_.pick({0.0, 0.0, 0.15, 0.7})),
        column_major_(random_.chance(0.3)),
        special_(random_.chance(0.12)),
        product_(product) {}

  Scenario any() {
    const bool has_row_stage = random_.chance(0.45);
    const bool mx = has_row_stage && random_.chance(0.12);
    const int length = random_.chance(0.06) ? random_.pick({20, 47, 48, 48}) : random_.between(0, 6);
    begin(length > 6 ? 1000 : 12000, mx);
    column_sums_ = !mx;
    long_ = length > 6;
    const std::size_t row_position = mx ? length : random_.between(0, length);
    const std::size_t elements = std::min(length, max_stages - (has_row_stage ? 1 : 0));
    while (steps().size() < std::min(row_position, elements)) element_step(elements);
    if (has_row_stage && !mx) row_step();
    const std::size_t total = elements + (has_row_stage && !mx ? 1 : 0);
    while (steps().size() < total) element_step(total);
    if (mx) {
      Shape blocks = shape_;
      blocks[blocks.rank - 1] /= 32;
      add({Kind::quantize_mx, output(blocks, random_.pick({e8m0, u8}))});
      scenario_.destination = input(shape_, random_.pick({f8_e4m3, f8_e5m2}));
    } else if (reads_destination_ || scenario_.outputs().empty() || random_.chance(0.8)) {
      scenario_.destination = full_output();
    }
    return scenario_;
  }

  Scenario common() {
    begin(random_.chance(0.1) ? 150000 : 20000, false);
    if (random_.chance(0.8)) row_axis_ = shape_.rank - 1;
    const int family = random_.between(0, 7);
    if (family != 1 && family < 6 && random_.chance(0.6)) add({Kind::bias, input(row_shape(), type_)});
    if (family == 0) {
      add(activation_step(function(Form::value)));
    } else if (family == 1) {
      backward_step();
      if (random_.chance(0.3)) column_sums_step();
    } else if (family == 2) {
      add(activation_step({Algorithm::gelu_tanh}));
      if (random_.chance(0.7)) dropout_step();
    } else if (family < 6) {
      if (random_.chance(0.4)) dropout_step();
      if (random_.chance(0.5)) add(binary_step(BinaryOp::add, full_input()));
      if (random_.chance(0.3)) add({Kind::store, full_output()});
      norm_step(random_.pick({Kind::layernorm, Kind::rmsnorm}));
    } else {
      norm_step(random_.pick({Kind::layernorm_backward, Kind::rmsnorm_backward}));
      if (random_.chance(0.25)) {
        add({Kind::store, full_output()});
        dropout_step();
        column_sums_step();
      }
    }
    scenario_.destination = full_output();
    return scenario_;
  }

 private:
  std::vector<Step>& steps() { return scenario_.steps; }
  void add(const Step& step) { steps().push_back(step); }
  Shape row_shape() const { return slice(shape_, row_axis_, shape_.rank); }

  std::int64_t extent(std::int64_t most) {
    if (random_.chance(0.01)) return 0;
    for (;;) {
      const int power = 1 << random_.between(1, 14);
      const int prime = random_.pick({3, 5, 7, 13, 31, 67, 127, 257, 769, 1031, 4099});
      const int eights = 8 * random_.between(1, 12);
      const int drawn = random_.pick({1, prime, prime, eights, eights, power, power, power + 1, power - 1,
                                      3 * power, random_.between(2, 40)});
      if (drawn <= most) return drawn;
    }
  }

  void begin(std::int64_t most, bool mx) {
    shape_.rank = random_.pick({1, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6});
    if (product_) shape_.rank = std::max(shape_.rank, 2);
    if (mx) most /= 32;
    const int start = random_.chance(0.6) ? shape_.rank - 1 : random_.between(0, shape_.rank - 1);
    for (int i = 0; i < shape_.rank; ++i) {
      // Many axes share the size, so that the later ones are not all 1.
      const auto share = static_cast<std::int64_t>(std::pow(most, shape_.rank - i > 2 ? 0.45 : 1.0));
      const std::int64_t drawn = extent(std::max<std::int64_t>(share, 1));
      shape_[(start + i) % shape_.rank] = drawn;
      most /= std::max<std::int64_t>(drawn, 1);
    }
    if (mx) shape_[shape_.rank - 1] *= 32;
    row_axis_ = random_.chance(0.6) ? shape_.rank - 1 : random_.between(0, shape_.rank - 1);
    if (product_) return factors();
    scenario_.source = full_input();
  }

  void factors() {
    const int rank = shape_.rank;
    const std::int64_t k = extent(std::clamp<std::int64_t>(500000 / (shape_.size() + 1), 1, 5000));
    Shape a = shape_;
    Shape b = shape_;
    a[rank - 1] = b[rank - 2] = k;
    const bool one_b = random_.chance(0.4);
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (one_b || random_.chance(0.4)) (one_b || random_.chance(0.5) ? b : a)[axis] = 1;
    }
    Shape& shorter = one_b || random_.chance(0.5) ? b : a;
    while (shorter.rank > 2 && shorter[0] == 1 && random_.chance(0.7))
      shorter = slice(shorter, 1, shorter.rank);
    const bool integers = mixed_ && random_.chance(0.3);
    const bool coarse = k > 100 || random_.chance(0.3);
    for (const bool second : {false, true}) {
      const Shape& shape = second ? b : a;
      const DataType type = integers ? random_.pick({s8, u8}) : type_;
      const Values values = factor_values(random_, shape.size(), second ? k : 1, coarse);
      const Id id = integers ? input(shape, type) : spoil(scenario_.add(type, shape, values, layout()));
      if (random_.chance(0.25)) scenario_.arrays[id].layout.column_major = !column_major_;
      (second ? scenario_.factor : scenario_.source) = id;
    }
  }

  Layout layout() {
    Layout drawn{.column_major = column_major_};
    if (!random_.chance(irregular_)) return drawn;
    if (random_.chance(0.3)) drawn.column_major = !column_major_;
    if (random_.chance(0.4)) drawn.offset = random_.between(1, 9);
    if (random_.chance(0.4)) drawn.padding = random_.pick({1, 3, 8, 16});
    if (random_.chance(0.15)) drawn.step = random_.between(2, 3);
    if (random_.chance(0.15)) drawn.reversed = random_.between(1, 63);
    if (random_.chance(0.2)) drawn.shuffle = random_.between(1, 719);
    return drawn;
  }

  DataType float_type() {
    return mixed_ && random_.chance(0.5) ? random_.pick({f32, f16, bf16, type_}) : type_;
  }

  DataType any_type() {
    if (mixed_ && random_.chance(0.02)) return f64;
    return mixed_ && random_.chance(0.25) ? random_.pick({s8, u8, s32, f8_e4m3, f8_e5m2}) : float_type();
  }

  DataType statistic_type() { return type_ == f64 && !(mixed_ && random_.chance(0.3)) ? f64 : f32; }

  Id array(const Shape& shape, DataType type, double lowest, double highest) {
    const Values values = random_.values(shape.size(), lowest, highest);
    return scenario_.add(type, shape, values, layout());
  }

  Id input(const Shape& shape, DataType type) { return spoil(array(shape, type, type == u8 ? 0 : -3, 3)); }

  Id spoil(Id id) {
    const DataType type = scenario_.arrays[id].type;
    Values& values = scenario_.arrays[id].values;
    const bool is_float = type == f32 || type == f64 || type == f16 || type == bf16;
    for (int i = 0; special_ && is_float && values.size() > 8 && i < 2; ++i) {
      using Limits = std::numeric_limits<double>;
      const double value = random_.pick(
          {0.0, -0.0, 1.0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), 0x1p-20, -4096.0});
      values[random_.bits() % values.size()] = value;
    }
    return id;
  }

  Id output(const Shape& shape, DataType type) { return scenario_.add(type, shape, {unwritten}, layout()); }

  Id full_input() {
    reusable_.push_back(input(shape_, any_type()));
    return reusable_.back();
  }

  /// Sometimes an input that has been read by now, which makes the call in place.
  Id full_output() {
    if (reusable_.empty() || !random_.chance(0.25)) return input(shape_, any_type());
    std::swap(reusable_[random_.bits() % reusable_.size()], reusable_.back());
    const Id id = reusable_.back();
    reusable_.pop_back();
    return id;
  }

  Shape broadcast_shape() {
    Shape shape = slice(shape_, random_.chance(0.5) ? 0 : random_.between(0, shape_.rank), shape_.rank);
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (random_.chance(0.4)) shape[axis] = 1;
    }
    return shape;
  }

  Id operand() {
    const Shape shape = broadcast_shape();
    return random_.chance(0.35) ? full_input() : input(shape, any_type());
  }

  Id condition() {
    const Shape shape = broadcast_shape();
    return array(shape, random_.pick({s8, u8, s32}), -2, 2);
  }

  DataType scalar_place() {
    return !random_.chance(0.3) ? DataType::none : type_ == f64 && random_.chance(0.5) ? f64 : f32;
  }

  Function function(Form form) {
    using enum Algorithm;
    for (;;) {
      const auto algorithm = static_cast<Algorithm>(random_.between(0, algorithm_count - 1));
      // These turn half of their inputs into NaN, or widen the range: a long chain would end up testing
      // nothing.
      const bool wild = algorithm == sqrt || algorithm == log || algorithm == pow || algorithm == exp ||
                        algorithm == square || algorithm == round;
      if (!has_form(algorithm, form) || (wild && random_.chance(long_ ? 0.97 : 0.4))) continue;
      if (random_.chance(0.4)) return {algorithm};
      const double alpha = random_.pick({0.1, 0.25, 1.0, 1.5, -0.5, -1.0});
      if (algorithm == clip || algorithm == clip_v2)
        return {algorithm, alpha, alpha + random_.pick({0.5, 2.0})};
      const double beta = algorithm == pow ? random_.pick({0.0, 1.0, 2.0, 3.0, -1.0, 0.5, 1.5})
                                           : random_.pick({0.5, -0.25, 0.3});
      return {algorithm, form == Form::derivative_from_output ? std::abs(alpha) : alpha, beta};
    }
  }

  void backward_step() {
    const bool from_output = random_.chance(0.3);
    add({.kind = from_output ? Kind::backward_from_output : Kind::backward,
         .tensor = full_input(),
         .function = function(from_output ? Form::derivative_from_output : Form::derivative)});
  }

  void operand_step(Step step) {
    if (random_.chance(0.2)) {
      step.scale = random_.pick({0.5, -1.25, 1.0, 0.3});
      step.scalars = scalar_place();
    } else {
      step.tensor = operand();
      if (random_.chance(0.2)) step.function = function(Form::value);
    }
    add(step);
  }

  BinaryOp binary_op() {
    using enum BinaryOp;
    return random_.chance(long_ ? 0.03 : 0.3)
               ? random_.pick({ge, gt, le, lt, eq, ne, div})
               : random_.pick({add, add, sub, mul, mul, min, max, prelu, long_ ? add : div});
  }

  float probability() {
    return random_.chance(0.06) ? random_.pick({0.0F, 1.0F}) : random_.pick({0.1F, 0.25F, 0.5F});
  }

  void dropout_step() {
    Step step{.kind = Kind::dropout,
              .tensor = random_.chance(0.4) ? output(shape_, u8) : absent,
              .p = probability(),
              .seed = static_cast<std::int64_t>(random_.bits()),
              .offset = static_cast<std::int64_t>(random_.bits()),
              .scalars = random_.chance(0.3) ? f32 : DataType::none};
    if (random_.chance(0.2)) step.dropout.variant = DropoutVariant::index32;
    if (random_.chance(0.3)) {
      const std::int64_t base = random_.pick<std::int64_t>({0, (1LL << 32) - 100, 1LL << 45});
      step.dropout.first_index = base + random_.between(0, 40);
    }
    if (random_.chance(0.25)) {
      step.dropout.global_shape = step.dropout.origin = shape_;
      for (int axis = 0; axis < shape_.rank; ++axis) {
        step.dropout.origin[axis] = random_.pick({0, 0, 1, 4, 7});
        step.dropout.global_shape[axis] += step.dropout.origin[axis] + random_.pick({0, 0, 1, 8});
      }
    }
    add(step);
  }

  Id sums() { return input(row_shape(), random_.chance(0.5) ? statistic_type() : float_type()); }

  void column_sums_step() {
    add({.kind = Kind::column_sums, .tensor = sums(), .accumulate = random_.chance(0.3)});
  }

  /// Adds one step, or two if they fit `length`.
  void element_step(std::size_t length) {
    const auto scaled = [&](Kind kind, Id tensor) {
      add({.kind = kind,
           .tensor = tensor,
           .scale = random_.pick({0.5, 0.3, -1.5, long_ ? 1.0 : 0.02}),
           .zero_point = kind == Kind::scale ? 0.0 : random_.pick({0, 0, 1, -3}),
           .scalars = scalar_place()});
    };
    switch (random_.between(0, 19)) {
      case 0: return backward_step();
      case 1:
        return add(
            {.kind = Kind::with_derivative, .tensor = full_output(), .function = function(Form::derivative)});
      case 2: return operand_step({.kind = Kind::select, .condition = condition()});
      case 3: return add({Kind::bias, operand()});
      case 4: return scaled(Kind::scale, operand());
      case 5: reads_destination_ = true; return scaled(Kind::sum, absent);
      case 6: return scaled(Kind::quantize, absent);
      case 7:
      case 8: return dropout_step();
      case 9:
        return add({.kind = Kind::dropout_backward,
                    .tensor = array(shape_, u8, 0, 1.4),
                    .p = probability(),
                    .scalars = random_.chance(0.3) ? f32 : DataType::none});
      case 10: return add({Kind::store, full_output()});
      case 11: return column_sums_ ? column_sums_step() : element_step(length);
      case 12:
      case 13:
      case 14:
      case 15: return operand_step({.kind = Kind::binary, .op = binary_op()});
      default: break;
    }
    const Function f = function(Form::value);
    const bool needs_positive =
        f.algorithm == Algorithm::sqrt || f.algorithm == Algorithm::log || f.algorithm == Algorithm::pow;
    if (needs_positive && steps().size() + 2 <= length && random_.chance(0.7))
      add(activation_step({Algorithm::logistic}));
    add(activation_step(f));
  }

  /// One of the three shapes that a tensor of statistics may have.
  Shape statistic_shape() {
    const Shape rows = slice(shape_, 0, row_axis_);
    Shape kept = shape_;
    std::fill(kept.values + row_axis_, kept.values + kept.rank, 1);
    return random_.pick({rows, rows, kept, Shape{rows.size()}});
  }

  Id statistic(double lowest, double highest) {
    const Shape shape = statistic_shape();
    return array(shape, statistic_type(), lowest, highest);
  }

  void norm_step(Kind kind) {
    Step step{.kind = kind,
              .epsilon = random_.pick({1e-5, 1e-5, 1e-12, 0.1}),
              .axis = random_.pick({row_axis_, row_axis_ - shape_.rank})};
    const bool backward = kind == Kind::layernorm_backward || kind == Kind::rmsnorm_backward;
    const DataType parameter_type = random_.chance(0.2) ? statistic_type() : float_type();
    if (kind != Kind::row_statistics) {
      if (random_.chance(0.8)) step.gamma = input(row_shape(), parameter_type);
      if (!backward && random_.chance(kind == Kind::rmsnorm ? 0.2 : 0.8))
        step.beta = input(row_shape(), parameter_type);
    }
    if (backward || kind == Kind::normalize) {
      if (kind == Kind::layernorm_backward || (kind == Kind::normalize && random_.chance(0.8)))
        step.mean = statistic(-1, 1);
      Id* const spread =
          random_.pick({&step.variance, &step.inv_std, backward ? &step.inv_std : &step.mean_square});
      *spread = statistic(0.5, 3);
    } else if (kind == Kind::row_statistics || random_.chance(0.5)) {
      for (Id* saved : {&step.mean, &step.variance, &step.inv_std, &step.mean_square}) {
        if (random_.chance(saved == &step.mean_square ? 0.2 : 0.6)) *saved = statistic(unwritten, unwritten);
      }
    }
    if (backward) {
      step.tensor = full_input();
      if (random_.chance(0.8)) step.dgamma = sums();
      if (random_.chance(kind == Kind::rmsnorm_backward ? 0.2 : 0.8)) step.dbeta = sums();
      step.global_statistics = random_.chance(0.15);
      step.accumulate = random_.chance(0.25);
    }
    add(step);
  }

  void row_step() {
    using enum Kind;
    norm_step(random_.pick(
        {layernorm, layernorm, rmsnorm, normalize, row_statistics, layernorm_backward, rmsnorm_backward}));
  }

  Random random_;
  DataType type_;
  bool mixed_;
  /// The chance that an array is not dense, aligned and in the scenario's order.
  double irregular_;
  bool column_major_;
  /// Whether inputs hold zeros, infinities and NaN.
  bool special_;
  bool product_;
  bool long_ = false;
  bool column_sums_ = true;
  bool reads_destination_ = false;
  Shape shape_;
  int row_axis_ = 0;
  /// Full-shape inputs that nothing writes yet.
  std::vector<Id> reusable_;
  Scenario scenario_;
};

}  // namespace

Scenario draw_any_scenario(std::uint64_t seed) { return Drawer(seed, false).any(); }
Scenario draw_common_scenario(std::uint64_t seed) { return Drawer(seed, true).common(); }

Scenario draw_product_scenario(std::uint64_t seed) {
  return seed % 3 == 0 ? Drawer(seed, true, true).common() : Drawer(seed, false, true).any();
}

}  // namespace epifuse::test
