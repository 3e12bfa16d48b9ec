#include <epifuse/core/panels.hpp>

#include <algorithm>
#include <cstdlib>

#include <epifuse/core/tile/descriptor.hpp>
#include <epifuse/core/tile/memory.hpp>

namespace epifuse::detail {
namespace {

/// A wide column-major destination is slow to write in shorter pieces of its columns.
constexpr std::int64_t ample_run = 1024;

/// The size, at most `limit`, that cuts `extent` evenly, in whole tiles of any kernel where there is room.
std::int64_t even_piece(std::int64_t extent, std::int64_t limit) {
  if (extent <= limit) return extent;
  const std::int64_t grain = limit >= 512 ? 128 : limit >= 32 ? 16 : 1;
  const std::int64_t pieces = divide_up(extent, std::max(limit / grain, std::int64_t{1}) * grain);
  return divide_up(extent, pieces * grain) * grain;
}

/// The part of a factor that a box of the product needs. `inner` is its axis that is summed over, from the
/// end.
Tensor factor_for(Tensor factor, int inner, const Window& window) {
  for (int from_end = 1; from_end <= factor.rank(); ++from_end) {
    const int axis = factor.rank() - from_end;
    if (from_end == inner || factor.shape[axis] == 1) continue;
    const int place = window.origin.rank - from_end;
    factor.shape[axis] = window.source.shape[place];
    if (factor.data == nullptr) continue;
    factor.data =
        static_cast<char*>(factor.data) + window.origin[place] * factor.strides[axis] * size_of(factor.type);
  }
  return factor;
}

}  // namespace

Panels::Panels(const Call& call, const Outline& outline, const Program& whole, std::int64_t most_elements,
               std::int64_t ample_rows, std::int64_t most_parts)
    : call_(call), outline_(outline), whole_(whole), box_(outline.source.shape), counts_(box_) {
  const Matrices lead = Matrices::of(whole.lead > 0 ? call.requests()[whole.lead].tensor : outline.source, 0);
  column_major_ = lead.row_stride != 0 && std::abs(lead.row_stride) < std::abs(lead.column_stride);
  const Shape& shape = outline.source.shape;
  const int last = shape.rank - 1;
  if (column_major_ && shape[last] > narrow_columns) ample_rows = std::max(ample_rows, ample_run);
  if (outline.row_axis < 0)
    box_[last] = even_piece(shape[last], most_elements / std::min(shape[last - 1], ample_rows));
  const int first_whole = outline.row_axis < 0 ? last : std::min(outline.row_axis, last);
  std::int64_t size = 1;
  bool cut = false;
  for (int axis = last; axis >= 0; --axis) {
    if (axis < first_whole) {
      box_[axis] = cut ? 1 : even_piece(shape[axis], most_elements / size);
      cut |= box_[axis] < shape[axis];
    }
    size *= box_[axis];
    counts_[axis] = divide_up(shape[axis], box_[axis]);
  }
  per_part_ = divide_up(count(), most_parts);
}

Product Panels::plan(std::int64_t index, void* accumulators, void* sums, Program& program) const {
  Window window;
  if (partial_sums() > 0) {
    window.sums = displaced(static_cast<char*>(sums), index / per_part_ * row_bytes());
    window.sum_pitch = parts() * row_bytes();
    window.adds = index % per_part_ != 0;
  }
  Shape box = box_;
  window.origin.rank = box.rank;
  for (int axis = box.rank - 1; axis >= 0; --axis) {
    window.origin[axis] = index % counts_[axis] * box_[axis];
    box[axis] = std::min(box_[axis], outline_.source.shape[axis] - window.origin[axis]);
    index /= counts_[axis];
  }
  window.source = Tensor::row_major(accumulators, outline_.source.type, box);
  if (column_major_) {
    window.source.strides[box.rank - 2] = 1;
    window.source.strides[box.rank - 1] = box[box.rank - 2];
  }
  detail::plan(call_, outline_, whole_.reproducible, program, &window);
  return Product::of(factor_for(call_.factors()[0].tensor, 1, window),
                     factor_for(call_.factors()[1].tensor, 2, window), window.source);
}

void Panels::describe_sum(int number, void* sums, Call& finish) const {
  const Shape& shape = outline_.source.shape;
  Shape partials(std::span(shape.values + outline_.row_axis - 1, shape.values + shape.rank));
  partials[0] = parts();
  finish.add({.op = Op::assign, .input = Input::tensor}).tensor =
      Tensor::row_major(static_cast<char*>(sums) + number * parts() * row_bytes(), real_type(), partials);
  for (const Request& request : call_.requests()) {
    if (request.code.op != Op::column_sum || number-- != 0) continue;
    finish.begin_stage(request.stage);
    Request& sum = finish.add({.op = Op::column_sum});
    sum.tensor = request.tensor;
    sum.role = Role::row;
    sum.axis = 1;
    sum.mode = request.mode & add_to_output;
  }
}

}  // namespace epifuse::detail
