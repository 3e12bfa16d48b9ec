#include "support/chain.hpp"

#include <epifuse/ops/row_stages.hpp>

namespace epifuse::test {

StoredScalars::StoredScalars(const Step& step)
    : scale_f64(step.scale),
      zero_point_f64(step.zero_point),
      seed(step.seed),
      offset(step.offset),
      scale_f32(static_cast<float>(step.scale)),
      p(step.p),
      zero_point_s32(static_cast<std::int32_t>(step.zero_point)) {}

void append(Chain& chain, const Step& step, const std::function<Tensor(Id)>& tensor_of,
            const std::byte* scalars) {
  const auto push = [&](auto stage) { chain.push_back(std::move(stage)); };
  const auto stored = [&](std::size_t place, DataType type) {
    return Tensor::row_major(scalars + place, type, {});
  };
  const Tensor tensor = tensor_of(step.tensor);
  const Function function = step.function.value_or(Function{Algorithm::linear});
  const auto f = activation(function.algorithm, function.alpha, function.beta);
  const Update update = step.accumulate ? Update::add : Update::overwrite;

  const auto with_scale = [&](const auto& make) {
    if (step.scalars == DataType::none) return push(make(step.scale, step.zero_point));
    const bool wide = step.scalars == DataType::f64;
    push(make(
        stored(wide ? offsetof(StoredScalars, scale_f64) : offsetof(StoredScalars, scale_f32), step.scalars),
        wide ? stored(offsetof(StoredScalars, zero_point_f64), DataType::f64)
             : stored(offsetof(StoredScalars, zero_point_s32), DataType::s32)));
  };
  const auto with_probability = [&](const auto& make) {
    if (step.scalars == DataType::none) return push(make(step.p, step.seed, step.offset));
    push(make(stored(offsetof(StoredScalars, p), DataType::f32),
              stored(offsetof(StoredScalars, seed), DataType::s64),
              stored(offsetof(StoredScalars, offset), DataType::s64)));
  };
  const auto with_operand = [&](const auto& make) {
    if (step.tensor == absent) return with_scale([&](auto number, auto) { return make(number); });
    step.function ? push(make(tensor | f)) : push(make(tensor));
  };
  const auto with_statistics = [&](const auto& make) {
    push(make(mean(tensor_of(step.mean)), variance(tensor_of(step.variance)),
              inv_std(tensor_of(step.inv_std)), mean_square(tensor_of(step.mean_square))));
  };
  const Tensor gamma = tensor_of(step.gamma);
  const Tensor beta = tensor_of(step.beta);
  const Tensor dgamma = tensor_of(step.dgamma);
  const Tensor dbeta = tensor_of(step.dbeta);
  const NormOptions norm{step.epsilon, step.axis};
  const NormBackwardOptions back{step.epsilon, step.axis, step.global_statistics, update};

  switch (step.kind) {
    case Kind::activation: return push(f);
    case Kind::backward: return push(backward(f, tensor));
    case Kind::backward_from_output: return push(backward_from_output(f, tensor));
    case Kind::with_derivative: return push(with_derivative(f, tensor));
    case Kind::binary: return with_operand([&](auto w) { return binary(step.op, w); });
    case Kind::select: return with_operand([&](auto w) { return select(tensor_of(step.condition), w); });
    case Kind::bias: return push(bias(tensor));
    case Kind::scale: return with_scale([&](auto factor, auto) { return scale(factor, tensor); });
    case Kind::sum: return with_scale([](auto... each) { return sum(each...); });
    case Kind::quantize: return with_scale([](auto... each) { return quantize(each...); });
    case Kind::dropout:
      return with_probability([&](auto... each) { return dropout(each..., tensor, step.dropout); });
    case Kind::dropout_backward:
      return with_probability([&](auto p, auto, auto) { return dropout_backward(p, tensor); });
    case Kind::store: return push(store(tensor));
    case Kind::column_sums: return push(column_sums(tensor, update));
    case Kind::layernorm:
      return with_statistics([&](auto... each) { return layernorm(gamma, beta, norm, each...); });
    case Kind::rmsnorm:
      return with_statistics([&](auto... each) { return rmsnorm(gamma, beta, norm, each...); });
    case Kind::normalize:
      return with_statistics([&](auto... each) { return normalize(gamma, beta, norm, each...); });
    case Kind::row_statistics:
      return with_statistics([&](auto... each) { return row_statistics(norm, each...); });
    case Kind::layernorm_backward:
      return with_statistics(
          [&](auto... each) { return layernorm_backward(tensor, gamma, dgamma, dbeta, back, each...); });
    case Kind::rmsnorm_backward:
      return with_statistics(
          [&](auto... each) { return rmsnorm_backward(tensor, gamma, dgamma, dbeta, back, each...); });
    case Kind::quantize_mx: return push(quantize_mx(tensor));
  }
}

}  // namespace epifuse::test
