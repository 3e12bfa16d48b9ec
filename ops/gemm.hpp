// The common pipelines that start with a matrix product, under plain names. As in named.hpp, their kernels
// are precompiled, and any argument marked optional may be `none`.
#pragma once

#include <epifuse/ops/row_stages.hpp>
#include <epifuse/ops/run.hpp>

namespace epifuse {

/// A stage, usually an activation, or `none`.
template <class T>
concept OptionalStage = Stage<T> || std::is_same_v<T, None>;

namespace detail {

template <OptionalStage S>
auto stage_or_nothing([[maybe_unused]] const S& given) {
  if constexpr (Stage<S>) {
    return given;
  } else {
    return StageSequence<>{};
  }
}

/// activation(a b + bias) + addend, with which all of these start.
template <class A, class B, class Bias, class Activation, class Addend>
auto layer(const A& a, const B& b, const Bias& bias, const Activation& activation, const Addend& addend) {
  const auto activated = matmul(a, b) | epifuse::bias(bias) | stage_or_nothing(activation);
  if constexpr (OptionalTensor<Addend>) {
    return activated | stage("add", optional_step<Op::add>({"addend"}, addend));
  } else {
    return activated | add(addend);
  }
}

}  // namespace detail

/// y = post_ops(a b), for any stages but a functor on a GPU.
template <ExecutionSpace Space, TensorLike A, TensorLike B, OptionalStage PostOps, TensorLike Y>
void gemm(const Space& space, const A& a, const B& b, const PostOps& post_ops, const Y& y,
          const Options& options = {}) {
  detail::dispatch<false>("gemm", space, matmul(a, b) | detail::stage_or_nothing(post_ops), y, options);
}

/// y = gelu_tanh(a b + bias).
template <ExecutionSpace Space, TensorLike A, TensorLike B, OptionalTensor Bias, TensorLike Y>
void gemm_bias_gelu(const Space& space, const A& a, const B& b, const Bias& bias, const Y& y,
                    const Options& options = {}) {
  detail::dispatch<false>("gemm_bias_gelu", space, detail::layer(a, b, bias, gelu_tanh(), none), y, options);
}

/// y = output_activation(layernorm(activation(a b + bias) + addend)).
template <ExecutionSpace Space, TensorLike A, TensorLike B, OptionalTensor Bias, OptionalStage Activation,
          class Addend, OptionalTensor Gamma, OptionalTensor Beta, OptionalStage OutputActivation,
          TensorLike Y>
void gemm_layernorm(const Space& space, const A& a, const B& b, const Bias& bias,
                    const Activation& activation, const Addend& addend, const Gamma& gamma, const Beta& beta,
                    const OutputActivation& output_activation, const Y& y, const NormOptions& norm = {},
                    const Options& options = {}) {
  detail::dispatch<false>("gemm_layernorm", space,
                          detail::layer(a, b, bias, activation, addend) | layernorm(gamma, beta, norm) |
                              detail::stage_or_nothing(output_activation),
                          y, options);
}

/// y = activation(a b + bias) + addend, with each row's mean and its spread, taken before y is rounded. The
/// spread is `variance(v)` or `mean_square(v)`. The addend may carry an activation, as in `d | relu()`.
template <ExecutionSpace Space, TensorLike A, TensorLike B, OptionalTensor Bias, OptionalStage Activation,
          class Addend, TensorLike Y, TensorLike Mean, Statistic Kind, TensorLike Spread>
void gemm_reduce(const Space& space, const A& a, const B& b, const Bias& bias, const Activation& activation,
                 const Addend& addend, const Y& y, const RowValues<Statistic::mean, Mean>& mean,
                 const RowValues<Kind, Spread>& spread, const Options& options = {}) {
  detail::dispatch<false>("gemm_reduce", space,
                          detail::layer(a, b, bias, activation, addend) | row_statistics({}, mean, spread), y,
                          options);
}

}  // namespace epifuse
