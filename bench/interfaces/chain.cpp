#include "chain.hpp"

#include <epifuse/ops/row_stages.hpp>

#include "gelu_functor.hpp"

namespace epifuse::bench {
namespace {

void append(Chain& chain, const Step& step, const Buffers& buffers) {
  const auto function = activation(step.algorithm, step.alpha, step.beta);
  const Tensor& other = buffers[Slot::other];
  const Tensor& gamma = buffers[Slot::gamma];
  const Tensor& dgamma = buffers[Slot::dgamma];
  const Tensor& dbeta = buffers[Slot::dbeta];
  const auto spread = variance(buffers[Slot::variance]);
  switch (step.kind) {
    case Kind::scale:
      chain.push_back(scale(source_scale(buffers[Slot::source].type), buffers[Slot::scales]));
      break;
    case Kind::bias: chain.push_back(bias(buffers[Slot::bias])); break;
    case Kind::add: chain.push_back(add(other)); break;
    case Kind::mul: chain.push_back(mul(other)); break;
    case Kind::activation: chain.push_back(function); break;
    case Kind::functor: chain.push_back(map(GeluFunctor{})); break;
    case Kind::backward: chain.push_back(backward(function, other)); break;
    case Kind::with_derivative: chain.push_back(with_derivative(function, buffers[Slot::derivative])); break;
    case Kind::dropout: chain.push_back(dropout(dropout_probability, dropout_seed, dropout_offset)); break;
    case Kind::quantize: chain.push_back(quantize(output_scale, output_zero_point)); break;
    case Kind::quantize_mx: chain.push_back(quantize_mx(buffers[Slot::block_scales])); break;
    case Kind::column_sums: chain.push_back(column_sums(dbeta)); break;
    case Kind::row_statistics:
      chain.push_back(
          row_statistics({}, mean(buffers[Slot::row_mean]), mean_square(buffers[Slot::row_mean_square])));
      break;
    case Kind::layernorm: chain.push_back(layernorm(gamma, buffers[Slot::beta], {norm_epsilon})); break;
    case Kind::rmsnorm: chain.push_back(rmsnorm(gamma, none, {norm_epsilon})); break;
    case Kind::layernorm_backward:
      chain.push_back(
          layernorm_backward(other, gamma, dgamma, dbeta, {norm_epsilon}, mean(buffers[Slot::mean]), spread));
      break;
    case Kind::rmsnorm_backward:
      chain.push_back(rmsnorm_backward(other, gamma, dgamma, none, {norm_epsilon}, spread));
      break;
  }
}

}  // namespace

Chain make_chain(const Operation& operation, const Buffers& buffers) {
  Chain chain;
  for (const Step& step : operation.steps) append(chain, step, buffers);
  return chain;
}

}  // namespace epifuse::bench
