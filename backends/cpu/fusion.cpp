// A product and the sum right after it always round once, and every other step on its own. So whether steps
// share an ElementRun changes no bit, and may depend on the layout.
#include <epifuse/backends/cpu/fusion.hpp>

namespace epifuse::detail::cpu {
namespace {

class Cursor {
 public:
  Cursor(const Program& program, int first, int last)
      : steps_(program.step_array), next_(first), last_(last) {}

  int next() const { return next_; }

  /// Whether the step that many places on is `op` with an operand.
  bool sees(Op op, int distance = 0) const {
    return next_ + distance < last_ && applies(steps_[next_ + distance], op);
  }

  template <class Test>
  const Step* take_if(const Test& test) {
    return next_ < last_ && test(steps_[next_]) ? &steps_[next_++] : nullptr;
  }

  const Step* take(Op op) {
    return take_if([op](const Step& step) { return is_binary(op) ? applies(step, op) : step.code.op == op; });
  }

 private:
  const Step* steps_;
  int next_;
  int last_;
};

/// The end of the norm that follows the source, or 1.
int end_of_norm(const Program& program) {
  if (const ForwardSteps forward(program, 1); forward.end > 1) return forward.end;
  Cursor cursor(program, 1, program.count);
  while (cursor.take(Op::load_statistic) != nullptr) continue;
  const BackwardSteps backward(program, cursor.next());
  return backward.end > cursor.next() ? backward.end : 1;
}

}  // namespace

ElementSteps::ElementSteps(const Program& program, int first, int last, int width) : end(first) {
  Cursor cursor(program, first, last);
  const auto take = [&](Op op) {
    return cursor.take_if([&](const Step& step) {
      return applies(step, op) && (width >= least_run_width || step.code.input == Input::constant ||
                                   step.operand.inner_stride != 0);
    });
  };
  function = cursor.take_if([](const Step& step) { return step.code.op == Op::mul && is_backward(step); });
  if (function == nullptr) {
    scale = take(Op::mul);
    bias = take(Op::add);
    if (scale != nullptr && bias == nullptr && cursor.sees(Op::add)) return;
    function = cursor.take_if([](const Step& step) {
      return step.code.op == Op::assign && step.code.input == Input::value &&
             step.code.transform == Transform::value;
    });
    if (!cursor.sees(Op::add, 1)) factor = take(Op::mul);
  }
  addend = take(Op::add);
  end = cursor.next();
}

ForwardSteps::ForwardSteps(const Program& program, int first) : end(first) {
  Cursor cursor(program, first, program.count);
  if (cursor.take(Op::moments) == nullptr) return;
  while (cursor.take(Op::store_statistic) != nullptr) continue;
  saved = program.steps().subspan(first + 1, cursor.next() - first - 1);
  if (cursor.take(Op::normalize) == nullptr) return;
  gamma = cursor.take(Op::mul);
  beta = cursor.take(Op::add);
  end = cursor.next();
}

BackwardSteps::BackwardSteps(const Program& program, int first) : end(first) {
  Cursor cursor(program, first, program.count);
  if (cursor.take(Op::standardize) == nullptr) return;
  dgamma = cursor.take_if([](const Step& step) {
    return step.code.op == Op::column_sum && (step.mode & times_standardized) != 0;
  });
  dbeta = cursor.take(Op::column_sum);
  gamma = cursor.take(Op::mul);
  if (cursor.take(Op::project) != nullptr && cursor.next() == program.reduction + 1) end = cursor.next();
}

bool needs_no_buffer(const Program& program, DataType type) {
  return std::ranges::all_of(program.steps(), [&](const Step& step) {
    // A constant is in the arithmetic type.
    if (step.code.input == Input::constant) {
      return is_binary(step.code.op) && step.code.transform == Transform::none && size_of(type) > 2;
    }
    if (!moves_elements(step.code)) return true;
    const bool is_side = applies(step, Op::mul) || applies(step, Op::add);
    const bool is_plain =
        step.code.transform == Transform::none || (step.code.op == Op::mul && is_backward(step));
    const std::int64_t stride = step.operand.inner_stride;
    return step.code.type == type && is_plain && !step.operand.nested &&
           (stride == 1 || (stride == 0 && is_side));
  });
}

bool is_lone_norm(const Program& program) {
  const Geometry& geometry = program.geometry;
  const int last = program.count - 1;
  return program.reduction >= 0 && program.step_array[last].code.op == Op::store &&
         (geometry.orientation == Orientation::across || geometry.depth == 1) &&
         geometry.inner >= least_spaced_width && end_of_norm(program) == last &&
         needs_no_buffer(program, program.wide ? DataType::f64 : DataType::f32);
}

}  // namespace epifuse::detail::cpu
