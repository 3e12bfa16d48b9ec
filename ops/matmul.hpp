// A matrix product as the source of a pipeline.
#pragma once

#include <epifuse/core/product.hpp>
#include <epifuse/ops/operands.hpp>

namespace epifuse {

/// What `matmul` returns. It holds on to its Views.
template <TensorLike A, TensorLike B>
struct Matmul {
  A a;
  B b;
};

/// The product of a [..., M, K] and b [..., K, N], whose batch axes broadcast. Both are f64, f32, f16 or
/// bf16, or each is s8 or u8. The stages receive its sums unrounded: in f64, f32 or s32.
template <TensorLike A, TensorLike B>
Matmul<A, B> matmul(const A& a, const B& b) {
  using TraitsA = detail::Traits<A>;
  using TraitsB = detail::Traits<B>;
  if constexpr (TraitsA::is_static && TraitsB::is_static) {
    static_assert(
        detail::accumulator_of(TraitsA::type, TraitsB::type) != DataType::none,
        "epifuse: matmul needs factors of one type (double, float, Half or BFloat16), or two of 8-bit "
        "integers; convert one of them first, with epifuse::run(space, from, to)");
  }
  return {a, b};
}

namespace detail {

template <class T>
inline constexpr bool is_matmul = false;
template <class A, class B>
inline constexpr bool is_matmul<Matmul<A, B>> = true;

template <class A, class B>
struct Traits<Matmul<A, B>> : Traits<None> {
  static constexpr bool is_static = Traits<A>::is_static && Traits<B>::is_static;
  static constexpr DataType type = accumulator_of(Traits<A>::type, Traits<B>::type);
  static constexpr int spread = Traits<A>::spread > Traits<B>::spread ? Traits<A>::spread : Traits<B>::spread;
  template <template <class> class Test>
  static constexpr bool memory_passes =
      Traits<A>::template memory_passes<Test> && Traits<B>::template memory_passes<Test>;
};

template <TensorLike Source>
void describe_source(const Source& source, Call& call) {
  Request& request = call.add({.op = Op::assign, .input = Input::tensor});
  request.argument = "the source";
  describe(source, request.tensor);
}

template <class A, class B>
void describe_source(const Matmul<A, B>& product, Call& call) {
  const auto factors = call.add_product();
  describe(product.a, factors[0].tensor);
  describe(product.b, factors[1].tensor);
}

}  // namespace detail

/// What a pipeline can start with: a tensor or a `matmul`.
template <class T>
concept SourceLike = TensorLike<T> || detail::is_matmul<T>;

}  // namespace epifuse
