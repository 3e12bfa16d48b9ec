// The parts of the common chains' signatures. Nothing here needs Kokkos.
#pragma once

#include <epifuse/core/signature.hpp>

namespace epifuse::detail::common {

constexpr Slot stream(Op op, DataType type, Transform transform = Transform::none, Algorithm algorithm = {}) {
  return {{op, Input::tensor, type, transform, algorithm}, true};
}
constexpr Slot per_column(Op op, DataType type) {
  return {{op, Input::tensor, type}, false, true, size_of(type) == 2};
}
constexpr Slot bare(Op op, DataType type = DataType::none) { return {{op, Input::value, type}}; }
constexpr Slot optional(Slot slot) { return {slot.code, slot.streamed, true}; }
constexpr Slot activation(Algorithm algorithm) {
  return {{Op::assign, Input::value, DataType::none, Transform::value, algorithm}};
}
constexpr Slot any_activation() {
  Slot slot = optional(activation({}));
  slot.any_algorithm = true;
  return slot;
}

/// A column's scale, times the source's.
constexpr Slot column_scale(DataType type) {
  Slot slot = per_column(Op::mul, type);
  slot.code.transform = Transform::value;
  slot.code.algorithm = Algorithm::linear;
  return slot;
}

inline constexpr Slot saved = optional(bare(Op::store_statistic));

/// What follows a product of 16-bit or wider floats: a layer, perhaps a norm, and the end.
template <DataType Type>
using Layer = Signature<per_column(Op::add, Type), any_activation(), optional(stream(Op::add, Type))>;
using Norm = Signature<optional(bare(Op::moments)), saved, saved, saved, optional(bare(Op::normalize))>;
template <DataType Type>
using End =
    Signature<per_column(Op::mul, Type), per_column(Op::add, Type), any_activation(), bare(Op::store, Type)>;
template <DataType Type>
using FloatLayer = decltype(Layer<Type>{} + Norm{} + End<Type>{});

/// The end of a quantised chain.
using Quantize = Signature<optional({{Op::div, Input::constant}}), optional({{Op::add, Input::constant}}),
                           bare(Op::store, DataType::s8)>;

/// What follows a product of s8 factors.
using QuantizedLayer =
    decltype(Signature<column_scale(DataType::f32), per_column(Op::add, DataType::f32), any_activation()>{} +
             Quantize{});

}  // namespace epifuse::detail::common
