// Compiles a `|` chain's GPU kernels in the file that runs it.
#pragma once

#include <tuple>

#include <epifuse/ops/execute.hpp>
#include <epifuse/ops/gpu/compiled_chain.hpp>
#include <epifuse/ops/matmul.hpp>
#include <epifuse/ops/nodes.hpp>

namespace epifuse::detail {

template <class... Functors>
FunctorList<std::make_integer_sequence<int, sizeof...(Functors)>, Functors...> functor_list(
    const std::tuple<Functors...>& all) {
  return std::apply(
      [](const Functors&... each) {
        return FunctorList<std::make_integer_sequence<int, sizeof...(Functors)>, Functors...>{{each}...};
      },
      all);
}

/// One table for all calls whose kernels are the same, whatever their Views' layouts.
template <class Signature, class Real, bool FullGrid, class Functors>
const CompiledChain& compiled_chain() {
  static const CompiledChain table = compile_chain<Signature, Real, FullGrid, Functors>();
  return table;
}

template <DataType A, DataType B, class Stages, class Real, class Functors>
const CompiledChain& compiled_fused() {
  static const CompiledChain table = compile_fused<Storage<A>, Storage<B>, Stages, Real, Functors>();
  return table;
}

template <class Source, class Stages, class Destination, bool FullGrid>
struct Specializer {
  static constexpr DataType destination = Traits<Destination>::type;
  using First = detail::Signature<Slot{{Op::assign, Input::tensor, Traits<Source>::type}, true}>;
  using Last = std::conditional_t<TensorLike<Destination>,
                                  detail::Signature<Slot{{Op::store, Input::value, destination}}>,
                                  detail::Signature<>>;
  using Rest = decltype(typename Stages::template Slots<Traits<Source>::spread, destination>{} + Last{});
  using Signature = decltype(First{} + Rest{});
  using Real = std::conditional_t<
      Traits<Source>::type == DataType::f64 || Stages::wide || destination == DataType::f64, double, float>;

  static auto functors([[maybe_unused]] const Stages& stages) {
    if constexpr (Signature::has_functor) {
      return functor_list(std::tuple_cat(std::tuple<None>{}, stages.functors()));
    } else {
      return NoFunctors{};
    }
  }

  template <class Functors>
  static Specialization kernels(const Functors& given) {
    Specialization result{&compiled_chain<Signature, Real, FullGrid, Functors>(), &given};
    if constexpr (is_matmul<Source>) {
      result.fused = &compiled_fused<Traits<decltype(Source::a)>::type, Traits<decltype(Source::b)>::type,
                                     Rest, Real, Functors>();
    }
    return result;
  }
};

}  // namespace epifuse::detail
