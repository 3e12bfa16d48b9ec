// A step whose result is stored next writes it there itself. A norm's steps share a loop whenever whole rows
// lie along the lines of a tile, whatever the operands' layout, since that sharing changes the rounding.
#include <epifuse/backends/cpu/interpreter.hpp>

#include <epifuse/backends/cpu/traffic.hpp>
#include <epifuse/core/dropout.hpp>

namespace epifuse::detail::cpu {
namespace {

template <class Real>
constexpr Real identities[2] = {0, 1};

bool is_sum(const Step& step) { return step.code.op == Op::column_sum; }

}  // namespace

template <class Real>
void Interpreter<Real>::run(int first, int last, Frame<Real>& frame, const Pass& pass) {
  frame_ = &frame;
  pass_ = pass;
  extent_ = frame.tile.extent;
  last_ = last;
  operands_.open(frame.tile);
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
  if ((op == Op::mul || op == Op::add || (op == Op::assign && next_ > 1)) && run_elements()) return;
  if (op == Op::moments && run_forward_rows()) return;
  if (op == Op::standardize && run_backward_rows()) return;
  if (next_ - 1 == program_.reduction && schedule_.whole_rows()) rows_.reduce(extent_, v_, frame_->h());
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
  return next_ < last_ && applies(program_.step_array[next_], op) ? &program_.step_array[next_++] : nullptr;
}

template <class Real>
bool Interpreter<Real>::run_elements() {
  const ElementSteps steps(program_, next_ - 1, last_, extent_.width);
  if (steps.end < next_) return false;
  next_ = steps.end;
  const bool backward = steps.function != nullptr && is_backward(*steps.function);
  const auto optional = [&](const Step* step, int slot) {
    return step != nullptr ? operands_.side(*step, sides_[slot].data) : Block<Real>{};
  };
  ElementRun<Real> run = {backward ? operands_.input(*steps.function, sides_[0].data, false) : v_,
                          optional(steps.scale, 0),
                          optional(steps.bias, 1),
                          backward ? v_ : optional(steps.factor, 2),
                          optional(steps.addend, 3),
                          Transform::none,
                          {},
                          0,
                          0};
  if (steps.function != nullptr) set_function(*steps.function, run);
  kernels_.run_elements(extent_, run, sink());
  return true;
}

template <class Real>
bool Interpreter<Real>::has_rows_on_lines() const {
  return !schedule_.across && schedule_.whole_rows() && extent_.width >= kernels_.lanes;
}

template <class Real>
Block<Real> Interpreter<Real>::side_or(const Step* step, int identity, Real* buffer) {
  return step != nullptr ? operands_.side(*step, buffer) : Block<Real>{&identities<Real>[identity], 0, true};
}

template <class Real>
bool Interpreter<Real>::run_forward_rows() {
  if (!has_rows_on_lines()) return false;
  const ForwardSteps steps(program_, next_ - 1);
  if (steps.end < next_) return false;
  next_ = steps.end;
  const ForwardRows<Real> norm = {v_, side_or(steps.gamma, 1, sides_[0].data),
                                  side_or(steps.beta, 0, sides_[1].data), rows_.centred(), rows_.epsilon()};
  kernels_.forward_rows(extent_, norm, rows_.statistics(), sink());
  for (const Step& step : steps.saved) rows_.store(step);
  return true;
}

template <class Real>
bool Interpreter<Real>::run_backward_rows() {
  if (!has_rows_on_lines() && !schedule_.one_loop) return false;
  const BackwardSteps steps(program_, next_ - 1);
  if (steps.end < next_) return false;
  // Without a use for the frame's buffers, rows may be too long for any others.
  const BackwardRows<Real> norm = {v_,
                                   operands_.input(step(), frame_->standardized, false),
                                   side_or(steps.gamma, 1, sides_[0].data),
                                   rows_.centred(),
                                   schedule_.one_loop ? frame_->values : sides_[1].data,
                                   schedule_.one_loop ? frame_->standardized : sides_[2].data};
  next_ = steps.end;
  if (has_rows_on_lines()) {
    kernels_.backward_rows(extent_, norm, rows_.statistics(), sink());
  } else {
    if (!pass_.writes || schedule_.whole_rows()) rows_.average(extent_, norm);
    if (!pass_.writes) return true;
    rows_.project(extent_, norm, sink());
  }
  const int columns = schedule_.across ? extent_.lines : extent_.width;
  if (steps.dgamma != nullptr) kernels_.accumulate(columns, norm.products, totals_of(*steps.dgamma));
  if (steps.dbeta != nullptr) kernels_.accumulate(columns, norm.sums, totals_of(*steps.dbeta));
  return true;
}

template <class Real>
void Interpreter<Real>::assign() {
  const Step& current = step();
  const Block<Real> w =
      current.code.input == Input::value ? v_ : operands_.input(current, frame_->values, false);
  if (current.code.transform == Transform::none) {
    frame_->v = w;
  } else {
    operands_.transform(current, extent_, w, output());
  }
}

template <class Real>
void Interpreter<Real>::multiply() {
  const Step& current = step();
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
  if (overwrites_source && next_ < program_.count) {
    frame_->move_to_buffer(kernels_);
    v_ = frame_->v;
  }
  const Block<Real> w = side(current, sides_[0].data);
  transfer_.write(current.code.type, current.operand, frame_->tile, {w.data, w.pitch}, streams(current));
}

template <class Real>
double* Interpreter<Real>::totals_of(const Step& sum) const {
  return pass_.sums + std::count_if(program_.step_array, &sum, is_sum) * schedule_.columns + frame_->column;
}

template <class Real>
void Interpreter<Real>::sum_columns() {
  const Step* const steps = program_.step_array;
  double* totals = totals_of(step());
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
  kernels_.normalize(extent_, v_, terms, sink());
}

template <class Real>
void Interpreter<Real>::standardize() {
  const Block<Real> x = operands_.input(step(), frame_->standardized, false);
  kernels_.normalize(extent_, x, rows_.normalization(extent_), {frame_->standardized, extent_.width});
}

template <class Real>
void Interpreter<Real>::project() {
  if (step().reduces_row()) {
    kernels_.project(extent_, v_, rows_.projection(frame_->h(), extent_), sink());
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
  if (step.code.input != Input::value) return operands_.side(step, buffer);
  if (step.code.transform == Transform::none) return v_;
  operands_.transform(step, extent_, v_, {buffer, extent_.width});
  return {buffer, extent_.width};
}

template <class Real>
bool Interpreter<Real>::streams(const Step& store) const {
  return schedule_.streams && !is_also_read(program_, store);
}

/// Where the current step puts v. That is the next step's tensor if it only stores v; it is then skipped.
template <class Real>
Lines<Real> Interpreter<Real>::output(bool can_stream) {
  Lines<Real> out = {frame_->values, extent_.width};
  if (next_ < last_ && pass_.writes) {
    const Step& next = program_.step_array[next_];
    Patch patch;
    if (next.code.op == Op::store && next.code.transform == Transform::none &&
        next.code.type == data_type_of<Real> && (can_stream || !streams(next)) &&
        transfer_.locate(next.operand, frame_->tile, patch) && is_direct(patch)) {
      out = {static_cast<Real*>(next.operand.data) + patch.offset, patch.pitch};
      ++next_;
    }
  }
  frame_->v = {out.data, out.pitch};
  return out;
}

/// As `output`. Only the last store streams, since later steps read v back.
template <class Real>
Sink<Real> Interpreter<Real>::sink() {
  // Loops before a reduction are too short to hide prefetches in. Across the lines they wait longer without,
  // since the processor does not foresee the jumps from line to line.
  const bool prefetches =
      schedule_.prefetched[0].step != nullptr && (next_ > program_.reduction || schedule_.across);
  const int store = next_;
  const Lines<Real> out = output(store == program_.count - 1);
  const bool streamed = next_ > store && streams(program_.step_array[store]);
  if (!prefetches) return {out.data, out.pitch, streamed};
  return {out.data, out.pitch, streamed, {operands_.upcoming(0), operands_.upcoming(1)}};
}

template class Interpreter<float>;
template class Interpreter<double>;

}  // namespace epifuse::detail::cpu
