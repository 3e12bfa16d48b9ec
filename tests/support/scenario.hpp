// A call written down as plain data, so that it can be drawn at random, printed, given to the reference, and
// run on every target.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <epifuse/core/call.hpp>

namespace epifuse::test {

using Values = std::vector<double>;

/// Where a tensor's elements lie in its buffer. Lengths are in elements.
struct Layout {
  bool column_major = false;
  /// From an address aligned to 64 bytes.
  int offset = 0;
  /// After each run of the fastest axis.
  int padding = 0;
  /// The stride of the fastest axis.
  int step = 1;
  /// Bit i makes the stride of axis i negative.
  unsigned reversed = 0;
  /// Chooses a permutation of the axes' order in memory; 0 leaves it.
  unsigned shuffle = 0;
};

inline constexpr Layout row_major = {};
inline constexpr Layout column_major = {.column_major = true};

struct Array {
  DataType type;
  Shape shape;
  /// Before the call, in row-major order; each is exact in `type`.
  Values values;
  Layout layout;
};

/// An index into `Scenario::arrays`. An input that is also named as an output is updated in place.
using Id = int;
inline constexpr Id absent = -1;

// clang-format off
#define EPIFUSE_TEST_KINDS(X)                                                                          \
  X(activation) X(backward) X(backward_from_output) X(with_derivative) X(binary) X(select) X(bias)     \
  X(scale) X(sum) X(quantize) X(dropout) X(dropout_backward) X(store) X(column_sums) X(layernorm)      \
  X(rmsnorm) X(normalize) X(row_statistics) X(layernorm_backward) X(rmsnorm_backward) X(quantize_mx)
// clang-format on

/// The stages of the public interface, by their names.
enum class Kind : std::uint8_t {
#define EPIFUSE_ROW(name) name,
  EPIFUSE_TEST_KINDS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
};

struct Function {
  Algorithm algorithm;
  double alpha = default_alpha(algorithm);
  double beta = default_beta(algorithm);
};

/// One stage. Each kind reads the fields that its function in ops/ has arguments for.
struct Step {
  Kind kind;
  /// The operand, x, mask or output.
  Id tensor = absent;
  /// The activation, of the stage itself or of its operand.
  std::optional<Function> function = {};
  BinaryOp op = BinaryOp::add;
  Id condition = absent;
  /// Also the operand of a binary op or of select, when there is no tensor.
  double scale = 1;
  double zero_point = 0;
  float p = 0;
  std::int64_t seed = 0;
  std::int64_t offset = 0;
  DropoutOptions dropout = {};
  /// With f32 or f64, the scalars above are in the space's memory. Dropout's keep their own types, and with
  /// f32 a zero point is s32.
  DataType scalars = DataType::none;
  Id gamma = absent, beta = absent, dgamma = absent, dbeta = absent;
  Id mean = absent, variance = absent, inv_std = absent, mean_square = absent;
  double epsilon = 1e-5;
  int axis = -1;
  bool global_statistics = false;
  bool accumulate = false;
};

inline Step activation_step(Function function) { return {.kind = Kind::activation, .function = function}; }
inline Step binary_step(BinaryOp op, Id operand) {
  return {.kind = Kind::binary, .tensor = operand, .op = op};
}

/// What an output holds before the call, unless a test says otherwise.
inline constexpr double unwritten = 96;

struct Scenario {
  std::vector<Array> arrays;
  Id source = absent;
  /// With one, the pipeline starts with matmul(source, factor).
  Id factor = absent;
  std::vector<Step> steps;
  Id destination = absent;

  /// Adds an array of the values, rounded to the type and repeated until they fill the shape.
  Id add(DataType type, const Shape& shape, const Values& values = {unwritten}, const Layout& layout = {});
  /// Sets every array's layout.
  void lay_out(const Layout& layout);

  /// Of the values that the steps work on.
  Shape shape() const;
  /// The arrays that the call may write.
  std::vector<Id> outputs() const;
};

/// The steps, from a source of these values to a destination of the same type and shape.
Scenario make_scenario(DataType type, const Shape& shape, const Values& values, std::vector<Step> steps = {});

/// The same call on `count` rows of a matrix, which start at row `first` of the original and go round it.
Scenario with_rows(Scenario scenario, std::int64_t first, std::int64_t count);

/// The extents of axes [first, last).
Shape slice(const Shape& shape, int first, int last);

Shape strides_of(const Shape& shape, const Layout& layout);

/// For each element of `shape` in row-major order, the sum of its coordinates times the strides.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides);

/// For each element of `shape`, the row-major index of the element of `own` that broadcasts to it.
std::vector<std::int64_t> broadcast_indices(const Shape& own, const Shape& shape);

/// The shortest text that reads back as the same number.
std::string text(double value);

/// The chain, then the type, shape and strides of each array.
std::string describe(const Scenario& scenario);

}  // namespace epifuse::test
