// A checked call with its dimensions collapsed: what every backend runs.
//
// The elements form `outer` lines of `inner` positions, in the order that suits the destination's memory.
// Any order of lines and positions gives the same result, and so does running a step again, as long as an
// element's stores come last: planning has refused every overlap but an output that is exactly an input
// read at an earlier step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include <epifuse/core/call.hpp>

namespace epifuse::detail {

/// One more than a tensor has, since mx blocks split the last axis.
inline constexpr int max_axes = max_rank + 1;

/// How rows, the sets of elements that share statistics, lie in the lines.
enum class Orientation : std::uint8_t {
  none,   // there are no row steps and no column sums
  along,  // a row is `depth` consecutive whole lines; element (line, i) is in column line % depth * inner + i
  across,  // `depth` consecutive lines hold `inner` rows side by side; (line, i) is in column line % depth
};

struct Geometry {
  std::int64_t inner;
  std::int64_t outer;
  std::int64_t depth;
  Orientation orientation;
  /// Consecutive lines are neighbours in some input's memory or in dropout's index, and positions are not.
  bool transposed;
  /// The axes that a line's number stands for, fastest first. Only nested operands need them.
  int outer_rank;
  std::int64_t outer_extents[max_axes];

  std::int64_t size() const { return inner * outer; }
  std::int64_t columns() const { return orientation == Orientation::along ? depth * inner : depth; }
  std::int64_t rows() const { return size() / columns(); }
};

/// Where a step's elements are. Strides count elements, have any sign, and are 0 on a broadcast axis.
/// Statistics and mx scales are broadcast within a row, and column sums over the rows.
struct Operand {
  /// Null for dropout, whose "offsets" are added to `first_index`.
  void* data;
  std::int64_t first_index;
  std::int64_t inner_stride;
  /// Between consecutive lines, unless `nested`: then the outer axes do not collapse to one stride.
  std::int64_t outer_stride;
  bool nested;
  std::int64_t outer_strides[max_axes];

  /// It has an element of its own for each of the source's, as far as the two strides tell.
  bool is_whole(const Geometry& geometry) const {
    return inner_stride != 0 && (outer_stride != 0 || geometry.outer == 1);
  }

  std::int64_t line_offset(const Geometry& geometry, std::int64_t line) const {
    if (!nested) return line * outer_stride;
    std::int64_t offset = 0;
    for (int axis = 0; axis < geometry.outer_rank; ++axis) {
      offset += line % geometry.outer_extents[axis] * outer_strides[axis];
      line /= geometry.outer_extents[axis];
    }
    return offset;
  }
};

/// Eight bytes of a kernel's arguments.
union Word {
  std::int64_t integer;
  double f64;
  float f32;
  const void* address;
};

/// A step's parameter. With `type` none, `word` is the value: an integer for a seed or an offset, f32 for
/// dropout's p, and else the pipeline's arithmetic type. Otherwise it is the address of a value of `type`.
struct Parameter {
  Word word;
  DataType type;

  template <class T>
  EPIFUSE_FUNCTION T get() const {
    if constexpr (std::is_integral_v<T>) {
      return type == DataType::none ? word.integer : *static_cast<const std::int64_t*>(word.address);
    } else {
      if (type == DataType::none) {
        if constexpr (sizeof(T) == 4) {
          return word.f32;
        } else {
          return word.f64;
        }
      }
      if (type == DataType::f32) return static_cast<T>(*static_cast<const float*>(word.address));
      if (type == DataType::f64) return static_cast<T>(*static_cast<const double*>(word.address));
      return static_cast<T>(*static_cast<const std::int32_t*>(word.address));
    }
  }
};

struct Step {
  Code code;
  std::uint8_t mode;
  Operand operand;
  Parameter parameters[3];
  HostFunctor functor;

  /// The step needs the whole row before it can go on. A program has at most one.
  bool reduces_row() const {
    return code.op == Op::moments || code.op == Op::block_scale ||
           (code.op == Op::project && static_cast<RowMode>(mode) != RowMode::fixed);
  }
};

/// The first step reads the source. Statistics are f32 or f64; masks are u8 or s8.
struct Program {
  Geometry geometry;
  /// The arithmetic is f64, not f32.
  bool wide;
  /// A row's bits must not depend on the number of rows, its position or its alignment. Implies `along`.
  bool reproducible;
  /// The index of the step that reduces a row, or -1.
  int reduction;
  int column_sums;
  /// The step whose memory order the lines follow: the last one that stores values, or else the source.
  int lead;
  int count;
  Step step_array[max_steps];

  std::span<const Step> steps() const { return {step_array, static_cast<std::size_t>(count)}; }
  bool multiplies() const { return step_array[0].code.input == Input::product; }
};

/// Room for `plan` to fill: a small call cannot afford to construct every step that it might have had.
class UninitializedProgram {
 public:
  Program& operator*() { return *std::launder(reinterpret_cast<Program*>(room_)); }

 private:
  alignas(Program) std::byte room_[sizeof(Program)];
};

}  // namespace epifuse::detail
