#include "operations.hpp"

#include <algorithm>

namespace epifuse::bench {
namespace {

Step activation_step(Algorithm algorithm, Kind kind = Kind::activation) {
  // The defaults of these two are the identity, which a library may skip.
  if (algorithm == Algorithm::pow) return {kind, algorithm, 1.0, 1.7};
  if (algorithm == Algorithm::linear) return {kind, algorithm, 1.5, 0.25};
  return {kind, algorithm, default_alpha(algorithm), default_beta(algorithm)};
}

std::vector<Operation> list_operations() {
  const Step gelu = activation_step(Algorithm::gelu_tanh);
  const Step relu = activation_step(Algorithm::relu);
  const Step scale{Kind::scale};
  const Step bias{Kind::bias};
  const Step add{Kind::add};
  const Step dropout{Kind::dropout};
  const Step quantize{Kind::quantize};
  const Step layernorm{Kind::layernorm};
  std::vector<Operation> list = {
      {"bias_gelu", "chains", {bias, gelu}},
      {"bias_gelu_dropout", "chains", {bias, gelu, dropout}},
      {"dropout", "chains", {dropout}},
      {"functor_gelu", "chains", {bias, {Kind::functor}}},
      {"postops", "chains", {scale, bias, dropout, gelu, add, quantize}},
      {"postops_no_dropout", "chains", {scale, bias, gelu, add, quantize}},
      {"bias_relu_add", "chains", {bias, relu, add}},
      {"bias_swish_mul", "chains", {bias, activation_step(Algorithm::swish), {Kind::mul}}},
      {"bias_gelu_mx", "chains", {bias, gelu, {Kind::quantize_mx}}},
      {"gelu_backward_dbias", "chains", {{Kind::backward}, {Kind::column_sums}}},
      {"gelu_with_derivative", "chains", {{Kind::with_derivative}}},
      {"layernorm", "norms", {layernorm}},
      {"rmsnorm", "norms", {{Kind::rmsnorm}}},
      {"layernorm_backward", "norms", {{Kind::layernorm_backward}}},
      {"rmsnorm_backward", "norms", {{Kind::rmsnorm_backward}}},
      {"skip_layernorm", "norms", {bias, add, layernorm}},
      {"bias_dropout_add_layernorm", "norms", {bias, dropout, add, layernorm}},
      {"gemm", "products", {}, false, Factors::plain},
      {"gemm_bias_gelu", "products", {bias, gelu}, false, Factors::plain},
      {"gemm_layernorm", "products", {bias, relu, add, layernorm}, false, Factors::plain},
      {"gemm_reduce", "products", {bias, add, {Kind::row_statistics}}, false, Factors::plain},
      {"gemm_quantized", "products", {scale, bias, relu, quantize}, false, Factors::plain},
      {"gemm_dx", "products", {}, false, Factors::right_transposed},
      {"gemm_dw", "products", {}, false, Factors::left_transposed},
      {"small_call", "overhead", {bias, gelu}},
  };
  for (int index = 0; index < algorithm_count; ++index) {
    const auto algorithm = static_cast<Algorithm>(index);
    const std::string forward = name(algorithm);
    const bool positive =
        algorithm == Algorithm::sqrt || algorithm == Algorithm::log || algorithm == Algorithm::pow;
    list.push_back({forward, "activations", {activation_step(algorithm)}, positive});
    if (has_form(algorithm, Form::derivative)) {
      list.push_back({forward + "_backward",
                      "activations_backward",
                      {activation_step(algorithm, Kind::backward)},
                      positive});
    }
  }
  return list;
}

std::vector<Slot> slots_of(Kind kind) {
  using enum Slot;
  switch (kind) {
    case Kind::scale: return {scales};
    case Kind::bias: return {bias};
    case Kind::add:
    case Kind::mul:
    case Kind::backward: return {other};
    case Kind::with_derivative: return {derivative};
    case Kind::quantize_mx: return {block_scales};
    case Kind::column_sums: return {dbeta};
    case Kind::row_statistics: return {row_mean, row_mean_square};
    case Kind::layernorm: return {gamma, beta};
    case Kind::rmsnorm: return {gamma};
    case Kind::layernorm_backward: return {other, gamma, mean, variance, dgamma, dbeta};
    case Kind::rmsnorm_backward: return {other, gamma, variance, dgamma};
    default: return {};
  }
}

}  // namespace

bool Operation::has(Kind kind) const {
  return std::any_of(steps.begin(), steps.end(), [kind](const Step& step) { return step.kind == kind; });
}

std::vector<Slot> Operation::slots() const {
  std::vector<Slot> result = {Slot::source, Slot::destination};
  if (is_product()) result.push_back(Slot::weights);
  for (const Step& step : steps) {
    for (const Slot slot : slots_of(step.kind)) result.push_back(slot);
  }
  return result;
}

const std::vector<Operation>& all_operations() {
  static const std::vector<Operation> list = list_operations();
  return list;
}

std::vector<const Operation*> find_operations(std::string_view name) {
  std::vector<const Operation*> found;
  for (const Operation& operation : all_operations()) {
    if (name == operation.name || name == operation.group || name == "all") found.push_back(&operation);
  }
  return found;
}

}  // namespace epifuse::bench
