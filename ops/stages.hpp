// The element stages and taps. docs/ops.md defines each.
#pragma once

#include <epifuse/ops/pipeline.hpp>

namespace epifuse {
namespace detail {

template <Algorithm A>
auto activation_stage(const char* name, double alpha = default_alpha(A), double beta = default_beta(A)) {
  return unary(name, Builtin<A, Form::value>{{}, alpha, beta});
}

template <Op op, ScalarLike Operand>
auto operand_step(const Setup& setup, const Operand& operand) {
  return step<op>(setup, operand);
}

template <Op op, TensorLike Source, class Function>
auto operand_step(const Setup& setup, const Pipeline<Source, Unary<Function>>& operand) {
  return step<op>(setup, operand.source, function_of(operand.stages));
}

template <Form F, class Function, TensorLike T>
auto backward_stage(const char* name, const char* argument, const Unary<Function>& activation,
                    const T& tensor) {
  return stage(name,
               step<Op::mul>({argument, Role::full}, tensor, function_of(activation).template in_form<F>()));
}

template <class T>
concept Counter = std::is_integral_v<T> || TensorLike<T>;

}  // namespace detail

/// A tensor that broadcasts to the source, a number, or a tensor with one activation, as in `d | relu()`.
template <class T>
concept Operand = requires(const T& value) { detail::operand_step<detail::Op::add>({}, value); };

// relu(alpha), elu(alpha), tanh(), ...: one stage for each row of EPIFUSE_ALGORITHMS.
#define EPIFUSE_ROW(name, count, ...)                                                            \
  template <class... Parameters>                                                                 \
    requires(sizeof...(Parameters) <= count && (std::is_arithmetic_v<Parameters> && ...))        \
  auto name(Parameters... parameters) {                                                          \
    return detail::activation_stage<Algorithm::name>(#name, static_cast<double>(parameters)...); \
  }
EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW

/// An activation chosen at run time.
inline auto activation(Algorithm algorithm, double alpha, double beta) {
  return detail::unary(name(algorithm), detail::RunTimeBuiltin{{}, algorithm, Form::value, alpha, beta});
}

inline auto activation(Algorithm algorithm) {
  return activation(algorithm, default_alpha(algorithm), default_beta(algorithm));
}

/// v = functor(v). The functor is copied, and its const call operator takes and returns float, or double in
/// an f64 pipeline. On a GPU it must be callable there (KOKKOS_FUNCTION).
template <class Functor>
auto map(const Functor& functor) {
  static_assert(std::is_invocable_r_v<float, const Functor&, float>,
                "epifuse: a functor needs a const call operator from a float to a float");
  return detail::unary("map", detail::UserFunctor<Functor>{{}, functor});
}

/// v = v * f'(x), where v is the gradient of f's output.
template <class Function, TensorLike X>
auto backward(const detail::Unary<Function>& f, const X& x) {
  return detail::backward_stage<Form::derivative>("backward", "x", f, x);
}

/// As `backward`, from the forward pass's output y = f(x).
template <class Function, TensorLike Y>
auto backward_from_output(const detail::Unary<Function>& f, const Y& y) {
  return detail::backward_stage<Form::derivative_from_output>("backward_from_output", "y", f, y);
}

/// derivative = f'(v), then v = f(v).
template <class Function, TensorLike Derivative>
auto with_derivative(const detail::Unary<Function>& f, const Derivative& derivative) {
  using namespace detail;
  return stage("with_derivative",
               step<Op::store>({"derivative", Role::full}, derivative,
                               function_of(f).template in_form<Form::derivative>()),
               std::get<0>(f.nodes));
}

// add(w), sub(w), mul(w), div(w), min(w), max(w), ge(w), gt(w), le(w), lt(w), eq(w), ne(w), prelu(w).
#define EPIFUSE_ROW(name)                                                             \
  template <Operand W>                                                                \
  auto name(const W& operand) {                                                       \
    return detail::stage(#name, detail::operand_step<detail::Op::name>({}, operand)); \
  }
EPIFUSE_BINARY_OPS(EPIFUSE_ROW)
#undef EPIFUSE_ROW

constexpr const char* name(BinaryOp op) {
  switch (op) {
#define EPIFUSE_ROW(name) \
  case BinaryOp::name: return #name;
    EPIFUSE_BINARY_OPS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
  }
  return "unknown";
}

/// A binary op chosen at run time.
template <Operand W>
auto binary(BinaryOp op, const W& operand) {
  using namespace detail;
  if (!is_binary(static_cast<Op>(op))) throw Error("epifuse::binary: no such operation");
  return stage(name(op), operand_step<run_time_op>({.op = static_cast<Op>(op)}, operand));
}

/// v stays where `condition` is not 0, and becomes the operand elsewhere.
template <TensorLike Condition, Operand W>
auto select(const Condition& condition, const W& operand) {
  using namespace detail;
  return stage("select", step<Op::condition>({"condition"}, condition),
               operand_step<Op::select>({}, operand));
}

/// v = v + bias, if there is one.
template <OptionalTensor Bias>
auto bias(const Bias& values) {
  return detail::stage("bias", detail::optional_step<detail::Op::add>({"bias"}, values));
}

/// v = v * (source_scale * weight_scale), which dequantises an accumulator.
template <ScalarLike SourceScale, TensorLike WeightScale>
auto scale(const SourceScale& source_scale, const WeightScale& weight_scale) {
  using namespace detail;
  using Product = Builtin<Algorithm::linear, Form::value, SourceScale>;
  return stage("scale", step<Op::mul>({"weight_scale"}, weight_scale, Product{{}, source_scale, 0.0}));
}

/// v = v + scale * (old - zero_point), where old is what the destination held before the call.
template <ScalarLike Scale = double, ScalarLike ZeroPoint = int>
auto sum(const Scale& scale = 1.0, const ZeroPoint& zero_point = 0) {
  using namespace detail;
  return stage("sum", step<Op::sum>({"the destination", Role::destination}, OldDestination{}, NoTransform{},
                                    scale, zero_point));
}

/// v = v / scale + zero_point. The store to an integer destination rounds and saturates.
template <ScalarLike Scale, ScalarLike ZeroPoint = int>
auto quantize(const Scale& scale, const ZeroPoint& zero_point = 0) {
  using namespace detail;
  return stage("quantize", step<Op::div>({"scale", Role::divisor}, scale),
               step<Op::add>({"zero_point"}, zero_point));
}

/// Drops each element with probability p and scales the rest by 1 / (1 - p). `mask` receives 1 for each
/// element kept. The same seed, offset and options draw the same mask, so this is also the backward pass.
template <ScalarLike P, detail::Counter Seed, detail::Counter Offset, OptionalTensor Mask>
auto dropout(const P& p, const Seed& seed, const Offset& offset, const Mask& mask,
             const DropoutOptions& options = {}) {
  using namespace detail;
  const Setup setup{.mode = static_cast<std::uint8_t>(options.variant)};
  return stage("dropout", step<Op::dropout>(setup, none, NoTransform{}, p, seed, offset, options),
               optional_step<Op::store_mask>({"mask", Role::full}, mask));
}

template <ScalarLike P, detail::Counter Seed, detail::Counter Offset>
auto dropout(const P& p, const Seed& seed, const Offset& offset, const DropoutOptions& options = {}) {
  return dropout(p, seed, offset, none, options);
}

/// Dropout's backward pass from the mask that the forward pass stored.
template <ScalarLike P, TensorLike Mask>
auto dropout_backward(const P& p, const Mask& mask) {
  using namespace detail;
  return stage("dropout_backward", step<Op::apply_mask>({"mask", Role::full}, mask, NoTransform{}, p));
}

/// A tap: stores the value so far, which goes on unrounded.
template <OptionalTensor Output>
auto store(const Output& output) {
  return detail::stage("store",
                       detail::optional_step<detail::Op::store>({"output", detail::Role::full}, output));
}

/// Whether a sum replaces what its output holds or is added to it.
enum class Update : std::uint8_t { overwrite = 0, add = detail::add_to_output };

/// A tap: sums the value so far over the leading axes that `sums` lacks, which gives a bias's gradient.
template <OptionalTensor Sums>
auto column_sums(const Sums& sums, Update update = Update::overwrite) {
  using namespace detail;
  return stage("column_sums", optional_step<Op::column_sum>(
                                  {.argument = "sums", .mode = static_cast<std::uint8_t>(update)}, sums));
}

}  // namespace epifuse
