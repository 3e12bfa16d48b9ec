// The common pipelines under plain names. Their kernels are precompiled in the library, so a call compiles no
// device code. Any tensor marked optional may be `none`.
#pragma once

#include <epifuse/ops/row_stages.hpp>
#include <epifuse/ops/run.hpp>

namespace epifuse {

/// y = f(x), for a built-in activation f.
template <ExecutionSpace Space, class F, TensorLike X, TensorLike Y>
void activate(const Space& space, const detail::Unary<F>& f, const X& x, const Y& y,
              const Options& options = {}) {
  detail::dispatch<F::transform == detail::Transform::functor>("activate", space, x | f, y, options);
}

/// dx = dy * f'(x).
template <ExecutionSpace Space, class F, TensorLike X, TensorLike DY, TensorLike DX>
void activate_backward(const Space& space, const detail::Unary<F>& f, const X& x, const DY& dy, const DX& dx,
                       const Options& options = {}) {
  detail::dispatch<false>("activate_backward", space, dy | backward(f, x), dx, options);
}

/// y = gelu_tanh(x + bias).
template <ExecutionSpace Space, TensorLike X, OptionalTensor Bias, TensorLike Y>
void fast_gelu(const Space& space, const X& x, const Bias& bias, const Y& y, const Options& options = {}) {
  detail::dispatch<false>("fast_gelu", space, x | epifuse::bias(bias) | gelu_tanh(), y, options);
}

/// y = dropout(gelu_tanh(x + bias)), for a stage made by `dropout`.
template <ExecutionSpace Space, TensorLike X, OptionalTensor Bias, Stage Dropout, TensorLike Y>
void bias_gelu_dropout(const Space& space, const X& x, const Bias& bias, const Dropout& dropout, const Y& y,
                       const Options& options = {}) {
  detail::dispatch<false>("bias_gelu_dropout", space, x | epifuse::bias(bias) | gelu_tanh() | dropout, y,
                          options);
}

template <ExecutionSpace Space, TensorLike X, OptionalTensor Gamma, OptionalTensor Beta, TensorLike Y>
void layernorm(const Space& space, const X& x, const Gamma& gamma, const Beta& beta, const Y& y,
               const NormOptions& norm = {}, const Options& options = {}) {
  detail::dispatch<false>("layernorm", space, x | layernorm(gamma, beta, norm), y, options);
}

template <ExecutionSpace Space, TensorLike X, OptionalTensor Gamma, TensorLike Y>
void rmsnorm(const Space& space, const X& x, const Gamma& gamma, const Y& y, const NormOptions& norm = {},
             const Options& options = {}) {
  detail::dispatch<false>("rmsnorm", space, x | rmsnorm(gamma, none, norm), y, options);
}

/// sum = x + bias + skip, and y = layernorm(sum) from the unrounded sum.
template <ExecutionSpace Space, TensorLike X, OptionalTensor Bias, TensorLike Skip, OptionalTensor Gamma,
          OptionalTensor Beta, OptionalTensor Sum, TensorLike Y>
void skip_layernorm(const Space& space, const X& x, const Bias& bias, const Skip& skip, const Gamma& gamma,
                    const Beta& beta, const Sum& sum, const Y& y, const NormOptions& norm = {},
                    const Options& options = {}) {
  detail::dispatch<false>("skip_layernorm", space,
                          x | epifuse::bias(bias) | add(skip) | store(sum) | layernorm(gamma, beta, norm), y,
                          options);
}

/// y = layernorm(dropout(x + bias) + residual), for a stage made by `dropout`.
template <ExecutionSpace Space, TensorLike X, OptionalTensor Bias, Stage Dropout, TensorLike Residual,
          OptionalTensor Gamma, OptionalTensor Beta, TensorLike Y>
void bias_dropout_add_layernorm(const Space& space, const X& x, const Bias& bias, const Dropout& dropout,
                                const Residual& residual, const Gamma& gamma, const Beta& beta, const Y& y,
                                const NormOptions& norm = {}, const Options& options = {}) {
  detail::dispatch<false>("bias_dropout_add_layernorm", space,
                          x | epifuse::bias(bias) | dropout | add(residual) | layernorm(gamma, beta, norm), y,
                          options);
}

/// y = gamma * (x - mean) / sqrt(mean_square - mean^2 + epsilon) + beta. That difference cancels for rows far
/// from zero: where you have the choice, give the `normalize` stage a variance.
template <ExecutionSpace Space, TensorLike X, TensorLike Mean, TensorLike MeanSquare, OptionalTensor Gamma,
          OptionalTensor Beta, TensorLike Y>
void normalize(const Space& space, const X& x, const Mean& mean, const MeanSquare& mean_square,
               const Gamma& gamma, const Beta& beta, const Y& y, double epsilon = 1e-4,
               const Options& options = {}) {
  detail::dispatch<false>(
      "normalize", space,
      x | normalize(gamma, beta, {epsilon}, epifuse::mean(mean), epifuse::mean_square(mean_square)), y,
      options);
}

}  // namespace epifuse
