// The signatures of the common chains. A file for each type and family instantiates them, to compile in
// parallel.
#pragma once

#include <epifuse/ops/gpu/common_slots.hpp>
#include <epifuse/ops/gpu/compiled_chain.hpp>

namespace epifuse::detail {
namespace common {

/// A chain that may lack dropout or its mask pays for that in branches and flags, so the commonest ones are
/// also compiled exactly.
template <DataType Type>
struct CommonChains {
  using Real = std::conditional_t<Type == DataType::f64, double, float>;
  using Bias = Signature<per_column(Op::add, Type)>;
  using Drop = Signature<bare(Op::dropout)>;
  using Mask = Signature<bare(Op::store_mask, DataType::u8)>;
  using MayDrop = Signature<optional(bare(Op::dropout)), optional(bare(Op::store_mask, DataType::u8))>;

  template <bool FullGrid = false, class... Middle>
  static CompiledChain between(Middle... middle) {
    using Source = Signature<stream(Op::assign, Type)>;
    using Destination = Signature<bare(Op::store, Type)>;
    return compile_chain<decltype((Source{} + ... + middle) + Destination{}), Real, FullGrid>();
  }

  template <Algorithm A>
  static void add_activation(std::vector<CompiledChain>& chains) {
    constexpr bool full_grid = A == Algorithm::gelu_tanh;
    chains.push_back(between<full_grid>(Bias{}, Signature<activation(A)>{}));
    if constexpr (has_form(A, Form::derivative)) {
      chains.push_back(between(Signature<stream(Op::mul, Type, Transform::derivative, A)>{}));
    }
    if constexpr (has_form(A, Form::derivative_from_output)) {
      chains.push_back(between(Signature<stream(Op::mul, Type, Transform::derivative_from_output, A)>{}));
    }
  }

  static std::vector<CompiledChain> activations() {
    std::vector<CompiledChain> chains;
#define EPIFUSE_ROW(name, ...) add_activation<Algorithm::name>(chains);
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    using Gelu = Signature<activation(Algorithm::gelu_tanh)>;
    chains.push_back(between(Bias{}, MayDrop{}));
    chains.push_back(between(Bias{}, Gelu{}, Drop{}));
    chains.push_back(between(Bias{}, Gelu{}, Drop{}, Mask{}));
    chains.push_back(between(
        Signature<column_scale(Type)>{}, Bias{},
        Signature<any_activation(), optional(stream(Op::mul, Type)), optional(stream(Op::add, Type))>{}));
    return chains;
  }

  static std::vector<CompiledChain> norms() {
    constexpr Slot given = optional(bare(Op::load_statistic));
    constexpr Slot gradient = optional(bare(Op::column_sum));
    constexpr Slot gamma = per_column(Op::mul, Type);
    using Residual = Signature<optional(stream(Op::add, Type)), optional(bare(Op::store, Type))>;
    using Moments = Signature<bare(Op::moments)>;
    using Normalize = Signature<saved, saved, saved, bare(Op::normalize), gamma, per_column(Op::add, Type)>;
    return {between(Signature<given, given, optional(bare(Op::moments))>{}, Normalize{}),
            between(Bias{}, Drop{}, Residual{}, Moments{}, Normalize{}),
            between(Bias{}, MayDrop{}, Residual{}, Moments{}, Normalize{}),
            between(Signature<given, given, stream(Op::standardize, Type), gradient, gradient, gamma,
                              bare(Op::project)>{})};
  }

  static ProductChains products() {
    using Sums = Signature<stream(Op::assign, accumulator_of(Type, Type))>;
    using Stages = FloatLayer<Type>;
    return {compile_fused<Storage<Type>, Storage<Type>, Stages, Real>(),
            compile_chain<decltype(Sums{} + Stages{}), Real>(),
            compile_chain<decltype(Sums{} + Layer<Type>{} + End<Type>{}), Real>()};
  }
};

}  // namespace common

template <DataType Type>
std::span<const CompiledChain> precompiled_activations() {
  static const std::vector<CompiledChain> chains = common::CommonChains<Type>::activations();
  return chains;
}

template <DataType Type>
std::span<const CompiledChain> precompiled_norms() {
  static const std::vector<CompiledChain> chains = common::CommonChains<Type>::norms();
  return chains;
}

template <DataType Type>
const ProductChains& precompiled_products() {
  static const ProductChains chains = common::CommonChains<Type>::products();
  return chains;
}

}  // namespace epifuse::detail
