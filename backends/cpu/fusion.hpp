// The runs of steps that share one loop.
#pragma once

#include <epifuse/backends/cpu/kernels.hpp>
#include <epifuse/core/program.hpp>

namespace epifuse::detail::cpu {

/// Narrower lines are packed, so that one loop covers the whole tile.
inline constexpr int least_spaced_width = 2 * max_lanes;

/// A loop of an ElementRun starts afresh on each line, which narrower ones do not repay.
inline constexpr int least_run_width = 256;

inline bool is_backward(const Step& step) {
  return step.code.transform == Transform::derivative ||
         step.code.transform == Transform::derivative_from_output;
}

/// The step is this operation, between v and an operand.
inline bool applies(const Step& step, Op op) {
  return step.code.op == op && step.code.input != Input::value && !is_backward(step);
}

template <class T>
void set_function(const Step& step, ElementRun<T>& run) {
  run.transform = step.code.transform;
  run.algorithm = step.code.algorithm;
  run.alpha = step.parameters[0].get<Arithmetic<T>>();
  run.beta = step.parameters[1].get<Arithmetic<T>>();
}

// In each of these, a step that is absent is null, and `end` is the index after the run. If there is no such
// run at `first`, `end` is `first`.

/// The steps of an ElementRun. A derivative is a function of its operand, with v as the factor.
struct ElementSteps {
  ElementSteps(const Program& program, int first, int last, int width);

  const Step* scale = nullptr;
  const Step* bias = nullptr;
  const Step* function = nullptr;
  const Step* factor = nullptr;
  const Step* addend = nullptr;
  int end;
};

/// The step that finds the moments, those that store statistics, and the normalisation.
struct ForwardSteps {
  ForwardSteps(const Program& program, int first);

  std::span<const Step> saved;
  const Step* gamma = nullptr;
  const Step* beta = nullptr;
  int end;
};

/// From the step that standardises x to the projection.
struct BackwardSteps {
  BackwardSteps(const Program& program, int first);

  const Step* dgamma = nullptr;
  const Step* dbeta = nullptr;
  const Step* gamma = nullptr;
  int end;
};

/// Loops on elements of that type can use the operands of all the steps where they are.
bool needs_no_buffer(const Program& program, DataType type);

/// The whole program is a norm, or its backward pass, that needs no buffer.
bool is_lone_norm(const Program& program);

}  // namespace epifuse::detail::cpu
