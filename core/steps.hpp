// The instruction set that every stage lowers to, and that every loop shape runs.
//
// A loop carries, for each element, the value `v`, a side value `w`, a flag `keep` and the standardised
// input `h` of a norm's backward pass; and for each row `mean` (0 at first), `variance` and `inv_std`.
// A step does three things in order:
//   1. w = its input: a tensor's element, a constant, or v itself;
//   2. w = f(w), if it has a transform;
//   3. its operation.
#pragma once

#include <cstdint>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/storage.hpp>

namespace epifuse {

/// The operations between the value so far, on the left, and an operand.
#define EPIFUSE_BINARY_OPS(X) \
  X(add) X(sub) X(mul) X(div) X(min) X(max) X(ge) X(gt) X(le) X(lt) X(eq) X(ne) X(prelu)

enum class BinaryOp : std::uint8_t {
#define EPIFUSE_ROW(name) name,
  EPIFUSE_BINARY_OPS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
};

enum class DropoutVariant : std::uint8_t { offset64, index32 };

enum class Statistic : std::uint8_t { mean, variance, inv_std, mean_square };

inline constexpr int max_stages = 48;

namespace detail {

/// The source, two steps a stage, the extra steps of the one row stage, and the destination.
inline constexpr int max_steps = 1 + 2 * max_stages + 8 + 1;

/// Columns that share one mx scale.
inline constexpr int mx_block = 32;

/// p0, p1 and p2 are a step's parameters.
enum class Op : std::uint8_t {
#define EPIFUSE_ROW(name) name,
  EPIFUSE_BINARY_OPS(EPIFUSE_ROW)  // v = v op w; the same numbers as BinaryOp
#undef EPIFUSE_ROW
  assign,     // v = w
  sum,        // v = v + p0 * (w - p1)
  condition,  // keep = w != 0
  select,     // v = keep ? v : w
  dropout,    // keep = a Philox draw; v = keep ? v / (1 - p0) : 0. p1 is the seed, p2 the offset. The operand
              // has no memory: its offsets are the logical indices. Mode: DropoutVariant
  apply_mask,  // v = w != 0 ? v / (1 - p0) : 0
  store,       // operand = w
  store_mask,  // operand = keep
  column_sum,  // operand = the sum of v over all rows. Mode: ColumnSumMode bits

  moments,          // sets the row's statistics from v, with epsilon p0. Mode: RowMode
  load_statistic,   // sets one from the operand (the mean comes first), with epsilon p0. Mode: Statistic
  store_statistic,  // operand = one of them. Mode: Statistic
  normalize,        // v = (v - mean) * inv_std
  standardize,      // h = (w - mean) * inv_std
  project,          // v = inv_std * (v - <v> - h <v h>), with <> the row's average. Mode: RowMode
  block_scale,      // operand = the row's mx scale s; v = v / s, limited to +-p0
};

/// For the keys of tuning results.
constexpr const char* name_of(Op op) {
#define EPIFUSE_ROW(name) #name,
  constexpr const char* names[] = {EPIFUSE_BINARY_OPS(EPIFUSE_ROW) "assign",
                                   "sum",
                                   "condition",
                                   "select",
                                   "dropout",
                                   "apply_mask",
                                   "store",
                                   "store_mask",
                                   "column_sum",
                                   "moments",
                                   "load_statistic",
                                   "store_statistic",
                                   "normalize",
                                   "standardize",
                                   "project",
                                   "block_scale"};
#undef EPIFUSE_ROW
  static_assert(sizeof(names) / sizeof(names[0]) == static_cast<int>(Op::block_scale) + 1);
  return names[static_cast<int>(op)];
}

/// Whether a row stage subtracts the mean. `fixed` is a backward pass whose statistics are constants.
enum class RowMode : std::uint8_t { centred, uncentred, fixed };

enum ColumnSumMode : std::uint8_t { times_standardized = 1, add_to_output = 2 };

/// Where w comes from. A constant is parameter p0. Only the source is a product; its operand says where each
/// row's factors start in a, and has the accumulators' type.
enum class Input : std::uint8_t { value, tensor, constant, product };

/// The first three are the Form of a built-in algorithm, whose alpha and beta are p0 and p1.
enum class Transform : std::uint8_t { value, derivative, derivative_from_output, functor, none };

/// All that a compiled kernel knows of a step.
struct Code {
  Op op = Op::assign;
  Input input = Input::value;
  /// Of the operand, whether it is read or written.
  DataType type = DataType::none;
  Transform transform = Transform::none;
  Algorithm algorithm = {};

  bool operator==(const Code&) const = default;
};

constexpr EPIFUSE_FUNCTION bool is_binary(Op op) { return op < Op::assign; }
constexpr EPIFUSE_FUNCTION bool is_builtin(Transform transform) { return transform < Transform::functor; }
constexpr EPIFUSE_FUNCTION bool is_row_step(Op op) { return op >= Op::moments; }

/// The step writes an element of its operand for each element of the source.
constexpr EPIFUSE_FUNCTION bool stores_elements(Op op) { return op == Op::store || op == Op::store_mask; }

constexpr EPIFUSE_FUNCTION bool writes(Op op) {
  return stores_elements(op) || op == Op::column_sum || op == Op::store_statistic || op == Op::block_scale;
}

constexpr EPIFUSE_FUNCTION bool has_operand(Code code) {
  return code.input == Input::tensor || code.input == Input::product || writes(code.op) ||
         code.op == Op::dropout || code.op == Op::load_statistic;
}

/// The operand is read or written element by element, in step with the source.
constexpr EPIFUSE_FUNCTION bool moves_elements(Code code) {
  return code.input == Input::tensor || stores_elements(code.op);
}

constexpr EPIFUSE_FUNCTION int count_parameters(Code code) {
  if (code.op == Op::dropout) return 3;
  if (code.op == Op::sum || is_builtin(code.transform)) return 2;
  const bool one = code.input == Input::constant || code.op == Op::apply_mask || code.op == Op::moments ||
                   code.op == Op::load_statistic || code.op == Op::block_scale;
  return one ? 1 : 0;
}

}  // namespace detail
}  // namespace epifuse
