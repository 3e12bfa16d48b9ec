// The signatures of the common chains. A file for each type and family instantiates them, to compile in
// parallel.
#pragma once

#include <epifuse/ops/gpu/compiled_chain.hpp>

namespace epifuse::detail {

template <DataType Type>
struct CommonChains {
  using Real = std::conditional_t<Type == DataType::f64, double, float>;

  static constexpr Slot stream(Op op, Transform transform = Transform::none, Algorithm algorithm = {}) {
    return {{op, Input::tensor, Type, transform, algorithm}, true};
  }
  static constexpr Slot optional(Slot slot) { return {slot.code, slot.streamed, true}; }
  static constexpr Slot per_column(Op op) {
    return {{op, Input::tensor, Type}, false, true, size_of(Type) == 2};
  }
  static constexpr Slot bare(Op op, DataType type = DataType::none) { return {{op, Input::value, type}}; }
  static constexpr Slot activation(Algorithm algorithm) {
    return {{Op::assign, Input::value, DataType::none, Transform::value, algorithm}};
  }

  using Source = Signature<stream(Op::assign)>;
  using Destination = Signature<bare(Op::store, Type)>;
  using Dropout = Signature<optional(bare(Op::dropout)), optional(bare(Op::store_mask, DataType::u8))>;
  /// Without the branches and the flags of the above.
  using Drop = Signature<bare(Op::dropout)>;
  using Saved = Signature<optional(bare(Op::store_statistic)), optional(bare(Op::store_statistic)),
                          optional(bare(Op::store_statistic))>;
  using Normalize = Signature<bare(Op::normalize), per_column(Op::mul), per_column(Op::add)>;

  template <bool FullGrid, class... Middle>
  static CompiledChain between(Middle... middle) {
    return compile_chain<decltype((Source{} + ... + middle) + Destination{}), Real, FullGrid>();
  }

  template <Algorithm A>
  static void add_activation(std::vector<CompiledChain>& chains) {
    chains.push_back(between < A == Algorithm::gelu_tanh > (Signature<per_column(Op::add), activation(A)>{}));
    if constexpr (has_form(A, Form::derivative)) {
      chains.push_back(between<false>(Signature<stream(Op::mul, Transform::derivative, A)>{}));
    }
    if constexpr (has_form(A, Form::derivative_from_output)) {
      chains.push_back(between<false>(Signature<stream(Op::mul, Transform::derivative_from_output, A)>{}));
    }
  }

  static std::vector<CompiledChain> activations() {
    std::vector<CompiledChain> chains;
#define EPIFUSE_ROW(name, ...) add_activation<Algorithm::name>(chains);
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    using Bias = Signature<per_column(Op::add)>;
    using Gelu = Signature<activation(Algorithm::gelu_tanh)>;
    chains.push_back(between<false>(Bias{}, Dropout{}));
    chains.push_back(between<false>(Bias{}, Gelu{}, Drop{}));
    chains.push_back(between<false>(Bias{}, Gelu{}, Drop{}, Signature<bare(Op::store_mask, DataType::u8)>{}));
    return chains;
  }

  static std::vector<CompiledChain> norms() {
    using Given = Signature<optional(bare(Op::load_statistic)), optional(bare(Op::load_statistic))>;
    using Residual = Signature<optional(stream(Op::add)), optional(bare(Op::store, Type))>;
    using Gradients = Signature<stream(Op::standardize), optional(bare(Op::column_sum)),
                                optional(bare(Op::column_sum)), per_column(Op::mul), bare(Op::project)>;
    return {between<false>(Given{}, Signature<optional(bare(Op::moments))>{}, Saved{}, Normalize{}),
            between<false>(Signature<per_column(Op::add)>{}, Drop{}, Residual{},
                           Signature<bare(Op::moments)>{}, Saved{}, Normalize{}),
            between<false>(Signature<per_column(Op::add)>{}, Dropout{}, Residual{},
                           Signature<bare(Op::moments)>{}, Saved{}, Normalize{}),
            between<false>(Given{}, Gradients{})};
  }
};

template <DataType Type>
std::span<const CompiledChain> precompiled_activations() {
  static const std::vector<CompiledChain> chains = CommonChains<Type>::activations();
  return chains;
}

template <DataType Type>
std::span<const CompiledChain> precompiled_norms() {
  static const std::vector<CompiledChain> chains = CommonChains<Type>::norms();
  return chains;
}

}  // namespace epifuse::detail
