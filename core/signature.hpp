// The compile-time form of a chain: what a GPU kernel is specialised for.
#pragma once

#include <cstddef>

#include <epifuse/core/steps.hpp>

namespace epifuse::detail {

/// Kernels take the type of per-row values and column sums at run time, so a signature leaves it out.
constexpr Code signature_code(Code code) {
  if (!moves_elements(code)) code.type = DataType::none;
  return code;
}

struct Slot {
  Code code;
  /// The operand probably comes from memory, not from cache, so its loads are issued before any arithmetic.
  bool streamed = false;
  /// A call may leave this step out.
  bool optional = false;
  /// A call may give this operand in f32 instead, as is usual for the parameters of 16-bit data.
  bool or_f32 = false;
  /// The step is an activation, which a call may choose.
  bool any_algorithm = false;

  constexpr bool takes(Code step) const {
    if (or_f32 && step.type == DataType::f32) step.type = code.type;
    if (any_algorithm) step.algorithm = code.algorithm;
    return signature_code(step) == code;
  }

  bool operator==(const Slot&) const = default;
};

template <Slot... Slots>
struct Signature {
  static constexpr int size = sizeof...(Slots);
  static constexpr Slot slots[size + 1] = {Slots..., Slot{}};
  static constexpr bool has_functor = ((Slots.code.transform == Transform::functor) || ...);
  static constexpr bool has_rows = ((is_row_step(Slots.code.op) || Slots.code.op == Op::column_sum) || ...);
  template <Op op>
  static constexpr int count = (int{Slots.code.op == op} + ... + 0);
};

template <Slot... A, Slot... B>
Signature<A..., B...> operator+(Signature<A...>, Signature<B...>) {
  return {};
}

}  // namespace epifuse::detail
