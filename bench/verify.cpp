#include "verify.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <sstream>

#include "formulas.hpp"

namespace epifuse::bench {
namespace {

using Values = std::vector<double>;

/// Consecutive elements of one row or, going `down`, all of one column.
struct Line {
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t count = 0;
  bool down = false;
};

/// The error allowed in a stored result: its last place, and the rounding of the arithmetic before it.
double tolerance(DataType type, double expected) {
  const double size = 1 + std::abs(expected);
  switch (type) {
    case DataType::f64: return 1e-12 * size;
    case DataType::f16: return 0x1p-10 * size;
    case DataType::bf16: return 0x1p-7 * size;
    case DataType::f8_e4m3: return 0x1p-3 * size;
    case DataType::s8: return 0.55;
    default: return 3e-5 * size;
  }
}

double average(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double average_product(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

/// The columns of a product's right factor that have been read so far.
using Columns = std::map<std::int64_t, Values>;

/// Takes one line through the steps. A row checks the element outputs; a column checks the sums over rows.
class LineCheck {
 public:
  LineCheck(Machine& machine, const Case& problem, const Buffers& buffers, const Line& line)
      : machine_(machine), problem_(problem), buffers_(buffers), line_(line) {}

  void run(Columns& weights) {
    values_ = problem_.operation->is_product() ? multiply(weights) : read(Slot::source);
    for (const Step& step : problem_.operation->steps) apply(step);
    if (!line_.down) expect(Slot::destination, values_);
  }

 private:
  [[nodiscard]] Values read(Slot slot, const Line& line) const {
    const Buffer& buffer = buffers_.at(slot);
    const auto size = static_cast<std::size_t>(size_of(buffer.tensor.type));
    const auto first =
        static_cast<std::size_t>(line.row * buffer.row_stride + line.column * buffer.column_stride);
    const auto stride = static_cast<std::size_t>(line.down ? buffer.row_stride : buffer.column_stride);
    Values values(static_cast<std::size_t>(line.count));
    const std::vector<std::byte> bytes = machine_.gather(
        static_cast<const std::byte*>(buffer.tensor.data) + first * size, size, stride, values.size());
    visit(buffer.tensor.type, [&](auto element) {
      for (std::size_t index = 0; index < values.size(); ++index) {
        std::memcpy(&element, &bytes[index * size], sizeof(element));
        values[index] = static_cast<double>(element);
      }
    });
    return values;
  }

  [[nodiscard]] Values read(Slot slot) const { return read(slot, line_); }

  Values multiply(Columns& weights) {
    const Values row = read(Slot::source, {line_.row, 0, problem_.depth});
    Values products;
    for (std::int64_t column = line_.column; column < line_.column + line_.count; ++column) {
      Values& factor = weights[column];
      if (factor.empty()) factor = read(Slot::weights, {0, column, problem_.depth, true});
      products.push_back(std::inner_product(row.begin(), row.end(), factor.begin(), 0.0));
      if (problem_.type == DataType::s8) continue;
      const auto size = [](double a, double b) { return std::abs(a * b); };
      magnitude_ = std::max(
          magnitude_, std::inner_product(row.begin(), row.end(), factor.begin(), 0.0, std::plus{}, size));
    }
    return products;
  }

  template <class Function>
  void transform(const Function& function) {
    std::transform(values_.begin(), values_.end(), values_.begin(), function);
  }

  template <class Function>
  void combine(const Values& operand, const Function& function) {
    std::transform(values_.begin(), values_.end(), operand.begin(), values_.begin(), function);
  }

  void apply(const Step& step) {
    const auto derivatives = [&](Values at) {
      for (double& x : at) x = evaluate(step, x).derivative;
      return at;
    };
    switch (step.kind) {
      case Kind::scale:
        combine(read(Slot::scales), [&](double v, double w) { return v * w * source_scale(problem_.type); });
        break;
      case Kind::bias: combine(read(Slot::bias), std::plus{}); break;
      case Kind::add: combine(read(Slot::other), std::plus{}); break;
      case Kind::mul: combine(read(Slot::other), std::multiplies{}); break;
      case Kind::with_derivative: expect(Slot::derivative, derivatives(values_)); [[fallthrough]];
      case Kind::activation:
      case Kind::functor: transform([&](double v) { return evaluate(step, v).value; }); break;
      case Kind::backward: combine(derivatives(read(Slot::other)), std::multiplies{}); break;
      case Kind::dropout: drop(); break;
      case Kind::quantize:
        transform([](double v) { return std::clamp(v / output_scale + output_zero_point, -128.0, 127.0); });
        break;
      case Kind::quantize_mx: scale_blocks(); break;
      case Kind::column_sums: expect_sum(Slot::dbeta, values_); break;
      case Kind::row_statistics:
        expect(Slot::row_mean, {average(values_)});
        expect(Slot::row_mean_square, {average_product(values_, values_)});
        break;
      case Kind::layernorm:
      case Kind::rmsnorm: normalize(step.kind == Kind::layernorm); break;
      case Kind::layernorm_backward:
      case Kind::rmsnorm_backward: normalize_backward(step.kind == Kind::layernorm_backward); break;
    }
  }

  void drop() {
    const Shape& shape = problem_.shape;
    const bool reordered = shape.rank == 3 && problem_.layout == Layout::left;
    const std::int64_t row = reordered ? line_.row % shape[0] * shape[1] + line_.row / shape[0] : line_.row;
    auto index = static_cast<std::uint64_t>(row * problem_.columns() + line_.column);
    for (double& v : values_) v = dropout_keeps(index++) ? v / (1 - double{dropout_probability}) : 0;
  }

  void scale_blocks() {
    const Values stored =
        read(Slot::block_scales, {line_.row, line_.column / mx_block_width, line_.count / mx_block_width});
    auto block = values_.begin();
    for (const double scale : stored) {
      const auto end = block + mx_block_width;
      const double largest =
          std::accumulate(block, end, 0.0, [](double most, double v) { return std::max(most, std::abs(v)); });
      // The largest value lands in [256, 512), unless rounding took it across a power of two.
      const double scaled = largest / scale;
      if (!(scaled > 255.5 && scaled < 513))
        fail("a block's scale", block - values_.begin(), scale, largest / 256);
      for (; block != end; ++block) *block = std::clamp(*block / scale, -448.0, 448.0);
    }
  }

  void normalize(bool centred) {
    if (centred) transform([mean = average(values_)](double v) { return v - mean; });
    const double deviation = std::sqrt(average_product(values_, values_) + norm_epsilon);
    magnitude_ *= 4 / deviation;
    combine(read(Slot::gamma), [&](double v, double gamma) { return v / deviation * gamma; });
    if (centred) combine(read(Slot::beta), std::plus{});
  }

  void normalize_backward(bool centred) {
    Values standard = read(Slot::other);
    Values deviation = read(Slot::variance);
    const Values mean = centred ? read(Slot::mean) : Values(standard.size());
    Values products(standard.size());
    for (std::size_t i = 0; i < standard.size(); ++i) {
      deviation[i] = std::sqrt(deviation[i] + norm_epsilon);
      standard[i] = (standard[i] - mean[i]) / deviation[i];
      products[i] = values_[i] * standard[i];
    }
    expect_sum(Slot::dgamma, products);
    if (centred) expect_sum(Slot::dbeta, values_);
    if (line_.down) return;
    combine(read(Slot::gamma), std::multiplies{});
    const double constant = centred ? average(values_) : 0;
    const double slope = average_product(values_, standard);
    // The terms cancel, so their size sets the rounding error.
    magnitude_ = std::sqrt(average_product(standard, standard) * average_product(values_, values_));
    combine(standard, [&](double g, double h) { return (g - constant - h * slope) / deviation[0]; });
  }

  /// What a few roundings of an intermediate of that size add to a result's error.
  [[nodiscard]] double rounding(double magnitude) const {
    return (problem_.type == DataType::f64 ? 0x1p-49 : 0x1p-20) * magnitude;
  }

  void expect(Slot slot, const Values& expected) const {
    const Values found = read(slot, {line_.row, line_.column, std::ssize(expected)});
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (!(std::abs(found[i] - expected[i]) <=
            tolerance(buffers_[slot].type, expected[i]) + rounding(magnitude_))) {
        const char* second = slot == Slot::derivative ? "the derivative" : "a row's statistic";
        fail(slot == Slot::destination ? "the result" : second, static_cast<std::int64_t>(i), found[i],
             expected[i]);
      }
    }
  }

  void expect_sum(Slot slot, const Values& terms) const {
    if (!line_.down) return;
    const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
    const double size = std::accumulate(terms.begin(), terms.end(), 0.0,
                                        [](double total, double term) { return total + std::abs(term); });
    const double found = read(slot, {0, line_.column, 1})[0];
    // A 16-bit call may evaluate each term to its own precision; those errors add up as a random walk.
    const double walk = std::sqrt(average_product(terms, terms) * static_cast<double>(terms.size()));
    if (!(std::abs(found - sum) <= tolerance(buffers_[slot].type, std::abs(sum) + walk) + rounding(size))) {
      fail(slot == Slot::dgamma ? "dgamma" : "the column sum", 0, found, sum);
    }
  }

  [[noreturn]] void fail(const char* what, std::int64_t index, double found, double expected) const {
    std::ostringstream message;
    message.precision(9);
    message << what << " at (" << line_.row << ", " << line_.column + index << ") is " << found << ", not "
            << expected;
    throw WrongResult(message.str());
  }

  Machine& machine_;
  const Case& problem_;
  const Buffers& buffers_;
  Line line_;
  Values values_;
  double magnitude_ = 0;
};

/// The first and last of `count` positions, and some between, evenly spaced.
std::vector<std::int64_t> positions(std::int64_t count, std::int64_t wanted) {
  const std::int64_t taken = std::min(count, wanted);
  std::vector<std::int64_t> result = {0};
  for (std::int64_t index = 1; index < taken; ++index) result.push_back(index * (count - 1) / (taken - 1));
  return result;
}

/// Fewer lines are taken when each is long.
std::int64_t line_budget(std::int64_t length) { return std::clamp<std::int64_t>(16384 / length, 2, 8); }

}  // namespace

void verify(Machine& machine, const Case& problem, const Buffers& buffers) {
  Columns weights;
  const auto check = [&](const Line& line) { LineCheck(machine, problem, buffers, line).run(weights); };
  const std::int64_t columns = problem.columns();
  const bool whole_rows = problem.operation->ends_in_norm() || problem.operation->has(Kind::row_statistics);
  // Each element of a product costs a column of its right factor.
  const std::int64_t part =
      problem.depth == 0 ? 1024 : std::clamp<std::int64_t>(65536 / problem.depth, 2, 1024);
  const std::int64_t width = whole_rows ? columns : std::min(columns, part);
  for (const std::int64_t row : positions(problem.rows(), line_budget(std::max(width, problem.depth)))) {
    check({row, 0, width});
    if (width < columns) check({row, columns - width, width});
  }
  if (buffers[Slot::dgamma].present() || buffers[Slot::dbeta].present()) {
    for (const std::int64_t column : positions(columns, line_budget(problem.rows()))) {
      check({0, column, problem.rows(), true});
    }
  }
}

}  // namespace epifuse::bench
