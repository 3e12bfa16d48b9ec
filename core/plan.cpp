// Gives every operand a stride on each axis of the source, orders the axes by the destination's memory, and
// merges those that no operand tells apart. Dropout's logical index takes part as one more operand, which is
// what makes its mask the same in every layout.
#include <epifuse/core/plan.hpp>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include <epifuse/core/tile/memory.hpp>

namespace epifuse::detail {
namespace {

/// Until the axes are ordered, `Operand::outer_strides` holds the strides on the source's axes.
using Strides = std::int64_t[max_axes];

void broadcast_strides(const Tensor& tensor, int rank, Strides& strides) {
  for (int i = tensor.rank() - 1, axis = rank - 1; i >= 0 && axis >= 0; --i, --axis) {
    if (tensor.shape[i] != 1) strides[axis] = tensor.strides[i];
  }
}

void statistic_strides(const Tensor& tensor, const Shape& shape, int row_axis, Strides& strides) {
  std::int64_t flat = tensor.strides[0];
  for (int axis = row_axis - 1; axis >= 0; --axis) {
    strides[axis] = tensor.rank() == 1 ? flat : tensor.strides[axis];
    flat *= shape[axis];
  }
}

void index_strides(const DropoutOptions& options, const Shape& shape, Operand& operand) {
  const Shape& whole = options.global_shape.rank > 0 ? options.global_shape : shape;
  auto first = static_cast<std::uint64_t>(options.first_index);
  std::int64_t stride = 1;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    operand.outer_strides[axis] = stride;
    first += static_cast<std::uint64_t>(options.origin[axis] * stride);
    stride *= whole[axis];
  }
  operand.first_index = static_cast<std::int64_t>(first);
}

/// Points the step at the part of its operand that belongs to the window.
void enter_window(const Window& window, Step& step) {
  Operand& operand = step.operand;
  std::int64_t offset = 0;
  for (int axis = 0; axis < window.origin.rank; ++axis)
    offset += window.origin[axis] * operand.outer_strides[axis];
  if (step.code.op == Op::dropout) {
    operand.first_index = static_cast<std::int64_t>(static_cast<std::uint64_t>(operand.first_index) + offset);
  } else {
    operand.data = displaced(static_cast<char*>(operand.data), offset * size_of(step.code.type));
  }
}

/// `window` is null unless the tensor reaches beyond one.
void lower_operand(const Request& request, const Tensor& tensor, const Outline& outline, const Window* window,
                   Step& step) {
  const Shape& shape = outline.source.shape;
  Strides& strides = step.operand.outer_strides;
  std::ranges::fill(strides, 0);
  step.operand.data = tensor.data;
  step.operand.first_index = 0;
  step.code.type = request.role == Role::blocks ? DataType::e8m0 : tensor.type;
  if (request.code.op == Op::dropout) {
    index_strides(*request.dropout, shape, step.operand);
  } else if (request.role == Role::statistic) {
    statistic_strides(tensor, shape, outline.row_axis, strides);
  } else {
    broadcast_strides(tensor, shape.rank, strides);
  }
  if (window != nullptr) enter_window(*window, step);
  if (outline.row_axis == shape.rank && request.role != Role::blocks) {
    strides[shape.rank] = strides[shape.rank - 1];
    strides[shape.rank - 1] *= mx_block;
  }
}

/// The source of a product or of a window, or a column sum that a window takes over.
void lower_stand_in(const Call& call, const Request& request, const Outline& outline, const Window* window,
                    int sum, Step& step) {
  Tensor tensor;
  if (request.code.op == Op::column_sum) {
    tensor = Tensor::row_major(displaced(window->sums, sum * window->sum_pitch),
                               outline.wide ? DataType::f64 : DataType::f32, request.tensor.shape);
    step.mode = (step.mode & times_standardized) | (window->adds ? add_to_output : 0);
  } else if (window != nullptr) {
    tensor = window->source;
    step.code.input = Input::tensor;
  } else {
    tensor = call.factors()[0].tensor;
    tensor.type = outline.source.type;
    tensor.shape[tensor.rank() - 1] = 1;
  }
  lower_operand(request, tensor, outline, nullptr, step);
}

void lower_parameters(const Request& request, const Outline& outline, Step& step) {
  const Op op = request.code.op;
  const int count = count_parameters(request.code);
  for (int i = 0; i < count; ++i) {
    const Scalar& scalar = request.scalars[i];
    double real = scalar.real;
    if (op == Op::block_scale) real = outline.destination->type == DataType::f8_e4m3 ? 448 : 57344;
    Parameter& parameter = step.parameters[i];
    parameter = {{0}, scalar.type};
    if (scalar.type != DataType::none) {
      parameter.word.address = scalar.address;
    } else if (op == Op::dropout && i > 0) {
      parameter.word.integer = scalar.integer;
    } else if (outline.wide && op != Op::dropout && op != Op::apply_mask) {
      parameter.word.f64 = real;
    } else {
      parameter.word.f32 = static_cast<float>(real);
    }
  }
}

/// Axes of extent above 1, fastest first.
struct AxisList {
  int count = 0;
  int axes[max_axes];
  std::int64_t extents[max_axes] = {};

  void push(int axis, std::int64_t extent) {
    axes[count] = axis;
    extents[count++] = extent;
  }
  void append(const AxisList& other, int first, int last) {
    for (int i = first; i < last; ++i) push(other.axes[i], other.extents[i]);
  }
  /// Moves entry `from` to the earlier place `to`.
  void promote(int from, int to) {
    for (int i = from; i > to; --i) {
      std::swap(axes[i], axes[i - 1]);
      std::swap(extents[i], extents[i - 1]);
    }
  }
  /// The product of the extents from entry `first` on.
  std::int64_t size(int first = 0) const {
    std::int64_t product = 1;
    for (int i = first; i < count; ++i) product *= extents[i];
    return product;
  }
};

class Collapser {
 public:
  Collapser(const Shape& shape, int row_axis, Program& program) : program_(program), row_axis_(row_axis) {
    rank_ = shape.rank;
    std::copy_n(shape.values, max_rank, extents_);
    if (row_axis_ == rank_) {
      extents_[rank_ - 1] /= mx_block;
      extents_[rank_++] = mx_block;
    }
  }

  void add(Step& step) { steps_[count_++] = &step; }

  void run() {
    Geometry& geometry = program_.geometry;
    const AxisList columns = merged(std::max(row_axis_, 0), rank_);
    const AxisList rows = merged(0, row_axis_);
    const bool across = rows.count > 0 && !program_.reproducible &&
                        (columns.count == 0 || pace(rows.axes[0]) < pace(columns.axes[0]));
    AxisList order;
    order.append(rows, 0, across ? 1 : 0);
    if (!across && columns.count == 0) order.push(0, 1);
    order.append(columns, 0, columns.count);
    order.append(rows, across ? 1 : 0, rows.count);

    geometry.orientation = row_axis_ < 0 ? Orientation::none
                           : across      ? Orientation::across
                                         : Orientation::along;
    geometry.inner = order.extents[0];
    geometry.outer = order.size(1);
    geometry.depth = row_axis_ < 0 ? 1 : columns.size(across ? 0 : 1);
    geometry.transposed = row_axis_ < 0 && order.count > 1 && promote_transposed_axis(order);
    geometry.outer_rank = order.count - 1;
    std::copy_n(order.extents + 1, geometry.outer_rank, geometry.outer_extents);
    for (int i = 0; i < count_; ++i) reorder(order, steps_[i]->operand);
  }

 private:
  /// How far the lead tensor moves along an axis. A broadcast axis goes last.
  std::uint64_t pace(int axis) const {
    const std::int64_t stride = program_.step_array[program_.lead].operand.outer_strides[axis];
    return static_cast<std::uint64_t>(std::abs(stride)) - 1;
  }

  AxisList merged(int first, int last) const {
    AxisList sorted;
    for (int axis = last - 1; axis >= first; --axis) {
      if (extents_[axis] == 1) continue;
      int place = sorted.count;
      // Reproducible sums go in logical order, whatever the layout.
      const bool by_memory = !program_.reproducible || row_axis_ < 0;
      while (by_memory && place > 0 && pace(axis) < pace(sorted.axes[place - 1])) --place;
      sorted.push(axis, extents_[axis]);
      sorted.promote(sorted.count - 1, place);
    }
    AxisList list;
    for (int i = 0; i < sorted.count; ++i) {
      const int back = list.count - 1;
      const auto continues = [&](const Step* step) {
        const Strides& strides = step->operand.outer_strides;
        return strides[sorted.axes[i]] == strides[list.axes[back]] * list.extents[back];
      };
      if (back >= 0 && std::all_of(steps_, steps_ + count_, continues)) {
        list.extents[back] *= sorted.extents[i];
      } else {
        list.append(sorted, i, i + 1);
      }
    }
    return list;
  }

  /// If an operand is contiguous on an outer axis and strided on the inner one, makes that the first outer
  /// axis.
  bool promote_transposed_axis(AxisList& order) const {
    for (int i = 0; i < count_; ++i) {
      const Strides& strides = steps_[i]->operand.outer_strides;
      if (std::abs(strides[order.axes[0]]) <= 1) continue;
      for (int place = 1; place < order.count; ++place) {
        if (strides[order.axes[place]] != 1) continue;
        order.promote(place, 1);
        return true;
      }
    }
    return false;
  }

  static void reorder(const AxisList& order, Operand& operand) {
    Strides ordered;
    for (int i = 1; i < order.count; ++i) ordered[i] = operand.outer_strides[order.axes[i]];
    // With one position a line any stride is right, and 1 keeps the operand on the contiguous routes.
    operand.inner_stride = order.extents[0] == 1 ? 1 : operand.outer_strides[order.axes[0]];
    operand.outer_stride = order.count > 1 ? ordered[1] : 0;
    operand.nested = false;
    std::int64_t linear = operand.outer_stride;
    for (int i = 1; i < order.count; ++i) {
      operand.outer_strides[i - 1] = ordered[i];
      operand.nested |= operand.outer_strides[i - 1] != linear;
      linear *= order.extents[i];
    }
  }

  Program& program_;
  int row_axis_;
  int rank_;
  std::int64_t extents_[max_axes];
  Step* steps_[max_steps];
  int count_ = 0;
};

}  // namespace

void plan(const Call& call, const Outline& outline, bool reproducible, Program& program,
          const Window* window) {
  program.wide = outline.wide;
  program.reproducible = reproducible;
  program.reduction = -1;
  program.column_sums = 0;
  program.lead = 0;
  program.count = static_cast<int>(call.requests().size());
  const Shape& shape = window != nullptr ? window->source.shape : outline.source.shape;
  const bool multiplies = window == nullptr && !call.factors().empty();
  const bool sums_aside = window != nullptr && window->sums != nullptr;
  Collapser collapser(shape, multiplies && outline.row_axis < 0 ? shape.rank - 1 : outline.row_axis, program);
  for (int index = 0; index < program.count; ++index) {
    const Request& request = call.requests()[index];
    Step& step = program.step_array[index];
    step.code = request.code;
    step.mode = request.mode;
    if (request.code.transform == Transform::functor) step.functor = request.functor;
    if (has_operand(request.code)) {
      if (request.code.input == Input::product || (sums_aside && request.code.op == Op::column_sum)) {
        lower_stand_in(call, request, outline, window, program.column_sums, step);
      } else {
        lower_operand(request, outline.tensor_of(request), outline, window, step);
      }
      collapser.add(step);
    }
    lower_parameters(request, outline, step);
    if (step.reduces_row()) program.reduction = index;
    if (step.code.op == Op::column_sum) ++program.column_sums;
    if (step.code.op == Op::store) program.lead = index;
  }
  collapser.run();
}

bool describe_empty_result(const Request& request, Call& fill) {
  const bool sum = request.code.op == Op::column_sum && (request.mode & add_to_output) == 0;
  if (!(sum || request.code.op == Op::store_statistic) || request.tensor.shape.size() == 0) return false;
  fill.add({.op = Op::assign, .input = Input::constant}).scalars[0].real =
      sum ? 0 : std::numeric_limits<double>::quiet_NaN();
  fill.begin_destination();
  fill.add({.op = Op::store}).tensor = request.tensor;
  return true;
}

}  // namespace epifuse::detail
