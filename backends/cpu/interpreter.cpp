// Operands of the arithmetic type are read where they are, and a step whose result is stored next writes it
// there itself. Which steps share a loop depends on the steps alone, since sharing changes the rounding.
#include <epifuse/backends/cpu/interpreter.hpp>

#include <epifuse/core/dropout.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Narrower lines are packed, so that one loop covers the whole tile.
constexpr int least_spaced_width = 2 * max_lanes;
/// Narrower per-position operands are repeated for each line of a tile, for the same reason.
constexpr int least_unrepeated_width = 128;

template <class Real>
constexpr Real identities[2] = {0, 1};

bool may_have_gaps(Extent extent) { return extent.lines == 1 || extent.width >= least_spaced_width; }

/// The kernels can work on the patch where it is.
bool is_direct(const Patch& patch) {
  return patch.stride == 1 && patch.extent.size() >= max_lanes &&
         (patch.pitch == patch.extent.width || may_have_gaps(patch.extent));
}

bool is_backward(const Step& step) {
  return step.code.transform == Transform::derivative ||
         step.code.transform == Transform::derivative_from_output;
}

}  // namespace

template <class Real>
void Interpreter<Real>::run(int first, int last, Frame<Real>& frame, const Pass& pass) {
  frame_ = &frame;
  pass_ = pass;
  extent_ = frame.tile.extent;
  last_ = last;
  for (next_ = first; next_ < last;) {
    ++next_;
    v_ = frame.v;
    run_step();
  }
}

template <class Real>
void Interpreter<Real>::run_step() {
  const Step& current = step();
  const Op op = current.code.op;
  if (writes(op) && op != Op::block_scale && !pass_.writes) return;
  Real* const buffer = sides_[0].data;
  switch (op) {
    case Op::assign: return assign();
    case Op::mul: return multiply();
    case Op::sum: {
      const Block<Real> w = side(current, buffer);
      return kernels_.add_scaled(extent_, v_, w, current.parameters[0].get<Real>(),
                                 current.parameters[1].get<Real>(), output());
    }
    case Op::condition:
      return transfer_.read(current.code.type, current.operand, frame_->tile, sides_[1].data);
    case Op::select: {
      const Block<Real> w = side(current, buffer);
      return kernels_.select(extent_, v_, w, {sides_[1].data, extent_.width}, output());
    }
    case Op::dropout:
    case Op::apply_mask: return drop();
    case Op::store: return store();
    case Op::store_mask:
      return transfer_.write(current.code.type, current.operand, frame_->tile,
                             {sides_[1].data, extent_.width});
    case Op::column_sum: return sum_columns();
    case Op::moments: return;
    case Op::load_statistic:
      if (pass_.opens_panel) rows_.load(current);
      return;
    case Op::store_statistic:
      if (frame_->column == 0) rows_.store(current);
      return;
    case Op::normalize: return normalize();
    case Op::standardize: return standardize();
    case Op::project: return project();
    case Op::block_scale: return scale_blocks();
    default: {
      const Block<Real> w = side(current, buffer);
      return kernels_.combine(op, extent_, v_, w, output());
    }
  }
}

/// Moves on to the next step if it is this operation with a plain operand.
template <class Real>
const Step* Interpreter<Real>::take_next(Op op) {
  if (next_ == last_) return nullptr;
  const Step& next = program_.step_array[next_];
  if (next.code.op != op || next.code.input == Input::value || is_backward(next)) return nullptr;
  ++next_;
  return &next;
}

template <class Real>
void Interpreter<Real>::assign() {
  const Step& current = step();
  Block<Real> w = input(current, frame_->values, false);
  if (current.code.transform == Transform::none) {
    frame_->v = w;
  } else {
    transform(current, extent_, w, nullptr, output());
  }
}

template <class Real>
void Interpreter<Real>::multiply() {
  const Step& current = step();
  if (is_backward(current)) {
    const Block<Real> x = input(current, sides_[0].data, false);
    return transform(current, extent_, x, &v_, output());
  }
  const Block<Real> w = side(current, sides_[0].data);
  if (const Step* add = take_next(Op::add)) {
    const Block<Real> addend = side(*add, sides_[1].data);
    kernels_.multiply_add(extent_, v_, w, addend, output());
  } else {
    kernels_.combine(Op::mul, extent_, v_, w, output());
  }
}

/// `keep` lives in the second side buffer: the step that reads it always comes next.
template <class Real>
void Interpreter<Real>::drop() {
  const Step& current = step();
  const DropoutRule<Real> rule(current.parameters[0].get<float>());
  Real* const keep = sides_[1].data;
  Block<Real> flags = {keep, extent_.width};
  if (!rule.keeps_any) {
    kernels_.expand({1, extent_.size()}, {&identities<Real>[0], 0, true}, keep);
  } else if (current.code.op == Op::dropout) {
    transfer_.draw(current, rule.least_kept, frame_->tile, keep);
  } else {
    flags = side(current, keep);
  }
  kernels_.apply_mask(extent_, v_, flags, rule.scale, rule.dropped, output());
}

template <class Real>
void Interpreter<Real>::store() {
  const Step& current = step();
  const bool overwrites_source = current.operand.data == program_.step_array[0].operand.data;
  if (overwrites_source && next_ < program_.count && v_.data != frame_->values) {
    kernels_.widen(data_type_of<Real>, extent_, {v_.data, v_.pitch}, {frame_->values, extent_.width});
    frame_->v = v_ = {frame_->values, extent_.width};
  }
  const Block<Real> w = side(current, sides_[0].data);
  transfer_.write(current.code.type, current.operand, frame_->tile, {w.data, w.pitch}, streams(current));
}

template <class Real>
void Interpreter<Real>::sum_columns() {
  const auto is_sum = [](const Step& other) { return other.code.op == Op::column_sum; };
  const Step* const steps = program_.step_array;
  double* totals =
      pass_.sums + std::count_if(steps, steps + next_ - 1, is_sum) * schedule_.columns + frame_->column;
  const int count = schedule_.across ? extent_.lines : extent_.width;
  const Block<Real> h = frame_->h();
  const bool weighted = (step().mode & times_standardized) != 0;
  kernels_.sum(schedule_.across ? Per::line : Per::position, extent_, v_, weighted ? &h : nullptr, 1,
               sides_[0].data, sides_[1].data);
  kernels_.accumulate(count, sides_[weighted ? 1 : 0].data, totals);
  // The plain sum came with the weighted one.
  if (weighted && next_ < last_ && is_sum(steps[next_]) && (steps[next_].mode & times_standardized) == 0) {
    ++next_;
    kernels_.accumulate(count, sides_[0].data, totals + schedule_.columns);
  }
}

template <class Real>
void Interpreter<Real>::normalize() {
  Normalization<Real> terms = rows_.normalization(extent_);
  if (const Step* gamma = take_next(Op::mul)) terms.gamma = side(*gamma, sides_[0].data);
  if (const Step* beta = take_next(Op::add)) terms.beta = side(*beta, sides_[1].data);
  kernels_.normalize(extent_, v_, terms, output());
}

template <class Real>
void Interpreter<Real>::standardize() {
  const Block<Real> x = input(step(), frame_->standardized, false);
  kernels_.normalize(extent_, x, rows_.normalization(extent_), {frame_->standardized, extent_.width});
}

template <class Real>
void Interpreter<Real>::project() {
  if (step().reduces_row()) {
    kernels_.project(extent_, v_, rows_.projection(frame_->h(), extent_), output());
  } else {
    kernels_.combine(Op::mul, extent_, v_, rows_.inv_std(extent_), output());
  }
}

template <class Real>
void Interpreter<Real>::scale_blocks() {
  const Real limits[] = {step().parameters[0].template get<Real>(),
                         -step().parameters[0].template get<Real>()};
  const Lines<Real> out = output();
  kernels_.combine(Op::mul, extent_, v_, rows_.inv_std(extent_), out);
  kernels_.combine(Op::min, extent_, frame_->v, {&limits[0], 0, true}, out);
  kernels_.combine(Op::max, extent_, frame_->v, {&limits[1], 0, true}, out);
}

/// The step's w, transformed. It may be splat.
template <class Real>
Block<Real> Interpreter<Real>::side(const Step& step, Real* buffer) {
  if (Block<Real> block; step.code.input == Input::tensor && find_prepared(step, block)) return block;
  const bool plain = step.code.transform == Transform::none;
  const Block<Real> w = input(step, buffer, plain);
  if (plain) return w;
  transform(step, extent_, w, nullptr, {buffer, extent_.width});
  return {buffer, extent_.width};
}

/// The step's w before its transform.
template <class Real>
Block<Real> Interpreter<Real>::input(const Step& step, Real* buffer, bool may_splat) const {
  if (step.code.input == Input::value) return v_;
  if (step.code.input == Input::constant) {
    buffer[0] = step.parameters[0].get<Real>();
    if (may_splat) return {buffer, 0, true};
    kernels_.expand({1, extent_.size()}, {buffer, 0, true}, buffer);
    return {buffer, extent_.width};
  }
  const DataType type = step.code.type;
  Patch patch;
  if (!transfer_.locate(step.operand, frame_->tile, patch)) {
    transfer_.read(type, step.operand, frame_->tile, buffer);
    return {buffer, extent_.width};
  }
  const bool splat = may_splat && patch.stride == 0 && (patch.pitch == 0 || may_have_gaps(extent_));
  if (type == data_type_of<Real> && (splat || is_direct(patch))) {
    return {static_cast<const Real*>(step.operand.data) + patch.offset, patch.pitch, splat};
  }
  // One value a line, or one line, stands for the rest.
  if (splat) patch.extent.width = 1;
  const bool repeats = patch.pitch == 0 && (splat || may_have_gaps(extent_));
  if (repeats && may_splat) patch.extent.lines = 1;
  transfer_.read(type, step.operand.data, patch, buffer);
  return {buffer, repeats && may_splat ? 0 : patch.extent.width, splat};
}

template <class Real>
bool Interpreter<Real>::find_prepared(const Step& step, Block<Real>& block) {
  const Operand& operand = step.operand;
  const Geometry& geometry = program_.geometry;
  if (operand.outer_stride != 0 || operand.nested || operand.inner_stride == 0 || geometry.outer == 1 ||
      geometry.inner > pool_capacity || (geometry.depth > 1 && !schedule_.across)) {
    return false;
  }
  const auto width = static_cast<int>(geometry.inner);
  const int tile_width = schedule_.across ? schedule_.panel_rows : schedule_.tile_columns;
  const bool repeated = width == tile_width && width < least_unrepeated_width;
  const bool plain = step.code.transform == Transform::none;
  const bool ready = plain && step.code.type == data_type_of<Real> && operand.inner_stride == 1;
  if (!repeated && (ready || !may_have_gaps(extent_))) return false;

  Prepared* entry = prepared_;
  while (entry < prepared_ + prepared_count_ && entry->step != &step) ++entry;
  if (entry == prepared_ + prepared_count_) {
    const int lines = !repeated ? 1 : schedule_.across ? schedule_.tile_columns : schedule_.panel_rows;
    const int size = (lines * width + max_lanes - 1) / max_lanes * max_lanes;
    if (prepared_count_ == max_prepared || pool_used_ + size > pool_capacity) return false;
    Real* const data = pool_.data + pool_used_;
    for (int done = 0; done < width; done += tile_capacity<Real>) {
      const Extent piece = {lines, std::min(width - done, +tile_capacity<Real>)};
      transfer_.read(step.code.type, operand.data,
                     {done * operand.inner_stride, operand.inner_stride, 0, piece}, data + done);
    }
    if (!plain) transform(step, {lines, width}, {data, width}, nullptr, {data, width});
    *entry = {&step, {data, repeated ? width : 0}};
    ++prepared_count_;
    pool_used_ += size;
  }
  block = {entry->block.data + frame_->tile.position, entry->block.pitch};
  return true;
}

template <class Real>
void Interpreter<Real>::transform(const Step& step, Extent extent, const Block<Real>& in,
                                  const Block<Real>* factor, Lines<Real> out) const {
  if (in.pitch == extent.width && out.pitch == extent.width &&
      (factor == nullptr || factor->pitch == extent.width)) {
    extent = {1, extent.size()};
  }
  const auto count = static_cast<std::size_t>(extent.width);
  for (std::int64_t line = 0; line < extent.lines; ++line) {
    const Real* from = in.data + line * in.pitch;
    Real* to = out.data + line * out.pitch;
    if (is_builtin(step.code.transform)) {
      kernels_.activate(step.code.algorithm, static_cast<Form>(step.code.transform),
                        step.parameters[0].get<Real>(), step.parameters[1].get<Real>(), from,
                        factor == nullptr ? nullptr : factor->data + line * factor->pitch, to, count);
    } else if constexpr (sizeof(Real) == 4) {
      step.functor.f32(step.functor.object, from, to, count);
    } else {
      step.functor.f64(step.functor.object, from, to, count);
    }
  }
}

/// An output that was just read is in the cache already.
template <class Real>
bool Interpreter<Real>::streams(const Step& store) const {
  const auto reads_it = [&](const Step& other) {
    return other.code.input == Input::tensor && other.operand.data == store.operand.data;
  };
  return schedule_.streams && std::ranges::none_of(program_.steps(), reads_it);
}

/// Where the current step puts v. That is the next step's tensor if it only stores v; it is then skipped.
template <class Real>
Lines<Real> Interpreter<Real>::output() {
  Lines<Real> out = {frame_->values, extent_.width};
  if (next_ < last_ && pass_.writes) {
    const Step& next = program_.step_array[next_];
    Patch patch;
    if (next.code.op == Op::store && next.code.transform == Transform::none &&
        next.code.type == data_type_of<Real> && !streams(next) &&
        transfer_.locate(next.operand, frame_->tile, patch) && is_direct(patch)) {
      out = {static_cast<Real*>(next.operand.data) + patch.offset, patch.pitch};
      ++next_;
    }
  }
  frame_->v = {out.data, out.pitch};
  return out;
}

template class Interpreter<float>;
template class Interpreter<double>;

}  // namespace epifuse::detail::cpu
