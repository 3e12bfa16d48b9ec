// The typed tree behind a `|` expression. Every node holds its Views and offers:
//   describe(call)   appends its steps to a Call;
//   is_static        whether all of its codes are known at compile time, and then
//   Slots<rank>      their Signature, for a source of that rank, and
//   functors()       a tuple with one entry a slot: the user's functor, or None;
//   memory_passes    whether a test holds for the memory space of every View.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

#include <epifuse/core/signature.hpp>
#include <epifuse/ops/operands.hpp>

namespace epifuse {

/// The base of everything that may stand on the right of `|`.
struct StageTag {};

template <class T>
concept Stage = std::is_base_of_v<StageTag, T>;

namespace detail {

struct NoTransform {
  static constexpr bool is_static = true;
  static constexpr Transform transform = Transform::none;
  static constexpr Algorithm algorithm = {};
  /// The type of alpha, which alone may be in device memory.
  using Alpha = None;
  void describe(Request& /*request*/) const {}
  None functor() const { return {}; }
};

template <Algorithm A, Form F, class AlphaType = double>
struct Builtin : NoTransform {
  static constexpr auto transform = static_cast<Transform>(F);
  static constexpr Algorithm algorithm = A;
  using Alpha = AlphaType;
  Alpha alpha;
  double beta;

  void describe(Request& request) const {
    detail::describe(alpha, request.scalars[0]);
    request.scalars[1].real = beta;
  }
  template <Form Other>
  Builtin<A, Other> in_form() const {
    static_assert(has_form(A, Other), "epifuse: this activation has no such backward form");
    return {{}, alpha, beta};
  }
};

struct RunTimeBuiltin : NoTransform {
  static constexpr bool is_static = false;
  Algorithm chosen;
  Form form;
  double alpha;
  double beta;

  void describe(Request& request) const {
    request.code.transform = static_cast<Transform>(form);
    request.code.algorithm = chosen;
    request.scalars[0].real = alpha;
    request.scalars[1].real = beta;
  }
  template <Form Other>
  RunTimeBuiltin in_form() const {
    return {{}, chosen, Other, alpha, beta};
  }
};

template <class F, class Real>
__attribute__((always_inline)) inline void functor_blocks(const F& functor, const Real* in, Real* out,
                                                          std::size_t count) {
  // Whole blocks in a local array vectorise even at -O2, and need no check for aliasing.
  constexpr std::size_t block = 32;
  std::size_t i = 0;
  for (; i + block <= count; i += block) {
    Real values[block];
    for (std::size_t k = 0; k < block; ++k) values[k] = static_cast<Real>(functor(in[i + k]));
    for (std::size_t k = 0; k < block; ++k) out[i + k] = values[k];
  }
  for (; i < count; ++i) out[i] = static_cast<Real>(functor(in[i]));
}

#if defined(__x86_64__) && !defined(__AVX2__) && !defined(EPIFUSE_DEVICE_PASS)
#define EPIFUSE_FUNCTOR_AVX2 1

/// Without FMA, so that the functor gives the bits that it gives anywhere else in the user's program.
template <class F, class Real>
__attribute__((target("avx2"), flatten)) void functor_loop_avx2(const F& functor, const Real* in, Real* out,
                                                                std::size_t count) {
  functor_blocks(functor, in, out, count);
}
#endif

template <class F, class Real>
__attribute__((flatten)) void functor_loop_plain(const F& functor, const Real* in, Real* out,
                                                 std::size_t count) {
  functor_blocks(functor, in, out, count);
}

/// Compiled in the user's file, so that the user's compiler can inline and vectorise the functor.
template <class F, class Real>
void functor_loop(const void* object, const Real* in, Real* out, std::size_t count) {
  const F& functor = *static_cast<const F*>(object);
#ifdef EPIFUSE_FUNCTOR_AVX2
  if (__builtin_cpu_supports("avx2")) return functor_loop_avx2(functor, in, out, count);
#endif
  functor_loop_plain(functor, in, out, count);
}

template <class F>
struct UserFunctor : NoTransform {
  static constexpr Transform transform = Transform::functor;
  F object;

  void describe(Request& request) const {
    request.functor = {&object, functor_loop<F, float>, nullptr};
    if constexpr (!std::is_same_v<std::invoke_result_t<const F&, double>, float>) {
      request.functor.f64 = functor_loop<F, double>;
    }
  }
  const F& functor() const { return object; }
};

/// In place of a StepNode's op: it is `Setup::op`.
inline constexpr auto run_time_op = static_cast<Op>(0xff);

/// The parts of a Request that no kernel is specialised for.
struct Setup {
  const char* argument = "operand";
  Role role = Role::broadcast;
  std::uint8_t mode = 0;
  int axis = -1;
  /// An absent Tensor drops the step.
  bool optional = false;
  Op op = Op::assign;
};

/// As an operand: the destination's old values.
struct OldDestination {};

inline void describe_argument(const DropoutOptions& options, Request& request, int /*index*/) {
  request.dropout = &options;
}

template <ScalarLike T>
void describe_argument(const T& value, Request& request, int index) {
  describe(value, request.scalars[index]);
}

/// One step. `Operand` is a tensor, a number, OldDestination or None.
template <Op op, class Operand, class Function, class... Arguments>
struct StepNode {
  Setup setup;
  Operand operand;
  Function function;
  std::tuple<Arguments...> arguments;

  static constexpr bool reads_destination = std::is_same_v<Operand, OldDestination>;
  static constexpr Input input =
      std::is_arithmetic_v<Operand> ? Input::constant
      : (TensorLike<Operand> || reads_destination) && !writes(op) && op != Op::load_statistic ? Input::tensor
                                                                                              : Input::value;
  static_assert(!writes(op) || Traits<Operand>::writable, "epifuse: an output must not be a View of const");

  static constexpr bool is_static = op != run_time_op && Traits<Operand>::is_static && Function::is_static &&
                                    Traits<typename Function::Alpha>::is_static &&
                                    (Traits<Arguments>::is_static && ...);
  static constexpr bool wide = Traits<Operand>::type == DataType::f64 ||
                               Traits<typename Function::Alpha>::type == DataType::f64 ||
                               ((Traits<Arguments>::type == DataType::f64) || ...);
  template <template <class> class Test>
  static constexpr bool memory_passes = Traits<Operand>::template memory_passes<Test> &&
                                        Traits<typename Function::Alpha>::template memory_passes<Test> &&
                                        (Traits<Arguments>::template memory_passes<Test> && ...);
  template <int SourceRank, DataType Destination>
  using Slots =
      Signature<Slot{signature_code({op, input, reads_destination ? Destination : Traits<Operand>::type,
                                     Function::transform, Function::algorithm}),
                     input == Input::tensor && (reads_destination || Traits<Operand>::spread >= SourceRank)}>;

  auto functors() const { return std::make_tuple(function.functor()); }

  void describe(Call& call) const {
    if constexpr (std::is_same_v<Operand, Tensor>) {
      if (setup.optional && !operand.present()) return;
    }
    Request& request = call.add(
        {op == run_time_op ? setup.op : op, input, DataType::none, Function::transform, Function::algorithm});
    request.argument = setup.argument;
    request.role = setup.role;
    request.mode = setup.mode;
    request.axis = setup.axis;
    if constexpr (TensorLike<Operand>) detail::describe(operand, request.tensor);
    if constexpr (std::is_arithmetic_v<Operand>) detail::describe(operand, request.scalars[0]);
    function.describe(request);
    [[maybe_unused]] int index = 0;
    std::apply([&](const auto&... each) { (describe_argument(each, request, index++), ...); }, arguments);
  }
};

template <int SourceRank, DataType Destination, class... Nodes>
struct SlotsOf {
  using type = decltype((Signature<>{} + ... + typename Nodes::template Slots<SourceRank, Destination>{}));
};

/// Nodes one after another.
template <class... Nodes>
struct Group {
  std::tuple<Nodes...> nodes;

  static constexpr bool is_static = (Nodes::is_static && ...);
  static constexpr bool wide = (Nodes::wide || ...);
  template <template <class> class Test>
  static constexpr bool memory_passes = (Nodes::template memory_passes<Test> && ...);
  template <int SourceRank, DataType Destination>
  using Slots = typename SlotsOf<SourceRank, Destination, Nodes...>::type;

  auto functors() const {
    return std::apply([](const auto&... node) { return std::tuple_cat(node.functors()...); }, nodes);
  }
  void describe(Call& call) const {
    std::apply([&](const auto&... node) { (node.describe(call), ...); }, nodes);
  }
};

/// One stage, as the user counts them.
template <class... Nodes>
struct NamedStage : Group<Nodes...>, StageTag {
  const char* name;

  void describe(Call& call) const {
    call.begin_stage(name);
    Group<Nodes...>::describe(call);
  }
};

/// Several stages joined by `|`, with no source yet.
template <class... Stages>
struct StageSequence : Group<Stages...>, StageTag {};

template <class... Nodes>
Group<Nodes...> group(Nodes... nodes) {
  return {{std::move(nodes)...}};
}

template <class... Nodes>
NamedStage<Nodes...> stage(const char* name, Nodes... nodes) {
  return {{{std::move(nodes)...}}, {}, name};
}

template <Op op, class Operand, class Function = NoTransform, class... Arguments>
StepNode<op, Operand, Function, Arguments...> step(const Setup& setup, const Operand& operand,
                                                   const Function& function = {},
                                                   const Arguments&... arguments) {
  return {setup, operand, function, {arguments...}};
}

/// A step that is left out with its operand.
template <Op op, OptionalTensor Operand, class... Arguments>
auto optional_step(Setup setup, const Operand& operand, const Arguments&... arguments) {
  if constexpr (std::is_same_v<Operand, None>) {
    return Group<>{};
  } else {
    setup.optional = true;
    return step<op>(setup, operand, NoTransform{}, arguments...);
  }
}

/// A stage that is a function of the value alone: an activation or a user's functor.
template <class Function>
using Unary = NamedStage<StepNode<Op::assign, None, Function>>;

template <class Function>
Unary<Function> unary(const char* name, const Function& function) {
  return stage(name, step<Op::assign>({}, none, function));
}

template <class Function>
const Function& function_of(const Unary<Function>& unary_stage) {
  return std::get<0>(unary_stage.nodes).function;
}

}  // namespace detail
}  // namespace epifuse
