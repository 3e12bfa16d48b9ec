// Runs a chain whose Signature is known at compile time over one tile.
//
// All streamed operands are requested first. Then each step runs over the whole tile, so that what is known
// only at run time, such as whether an optional step is there or how an operand broadcasts, costs one branch
// a tile.
#pragma once

#include <utility>

#include <epifuse/core/tile/any_activation.hpp>
#include <epifuse/core/tile/cached.hpp>
#include <epifuse/core/tile/operations.hpp>

namespace epifuse::detail {

template <int Index, class Functor>
struct FunctorAt {
  Functor functor;
};

/// One entry a slot; those without a functor hold an empty placeholder.
template <class Indices, class... Functors>
struct FunctorList;

template <int... Index, class... Functors>
struct FunctorList<std::integer_sequence<int, Index...>, Functors...> : FunctorAt<Index, Functors>... {};

using NoFunctors = FunctorList<std::integer_sequence<int>>;

template <int Index, class Functor>
EPIFUSE_FUNCTION const Functor& functor_at(const FunctorAt<Index, Functor>& entry) {
  return entry.functor;
}

/// Facts about slot I of a signature.
template <class Signature, int I>
struct SlotInfo {
  static constexpr Code code = Signature::slots[I].code;
  static constexpr Op op = code.op;
  static constexpr Input input = code.input;
  static constexpr Transform transform = code.transform;
  static constexpr Algorithm algorithm = code.algorithm;
  static constexpr DataType type = code.type;
  static constexpr int size = size_of(code.type);
  static constexpr bool with_operand = has_operand(code);
  static constexpr bool streamed = Signature::slots[I].streamed;
  static constexpr bool or_f32 = Signature::slots[I].or_f32;
  static constexpr bool any_algorithm = Signature::slots[I].any_algorithm;
  /// Dropout reads its scalars first, so that no branch parts it from the step before.
  static constexpr bool draws_early = op == Op::dropout && !Signature::slots[I].optional;
  static constexpr int place = [] {
    int words = 0;
    for (int i = 0; i < I; ++i) words += words_of(Signature::slots[i].code);
    return words;
  }();

  static constexpr std::uint32_t absent_bit = [] {
    int before = 0;
    for (int i = 0; i < I; ++i) before += Signature::slots[i].optional ? 1 : 0;
    return Signature::slots[I].optional ? 1U << before : 0U;
  }();

  template <class Descriptor>
  static EPIFUSE_FUNCTION bool present(const Descriptor& descriptor) {
    return (descriptor.absent & absent_bit) == 0;
  }
};

/// What a slot does before any step runs, so that its loads are under way.
template <class Info, class Tile>
struct SlotInput {
  template <class Descriptor>
  EPIFUSE_FUNCTION SlotInput(const Descriptor& /*descriptor*/, const typename Tile::Sites& /*sites*/) {}
};

template <class Info, class Tile>
  requires(Info::streamed)
struct SlotInput<Info, Tile> {
  typename Tile::Sites::template Reader<Info::size> reader;

  template <class Descriptor>
  EPIFUSE_FUNCTION SlotInput(const Descriptor& descriptor, const typename Tile::Sites& sites) {
    if (Info::present(descriptor)) reader.start(sites, StepView(descriptor, Info::place));
  }
};

template <class Info, class Tile>
  requires(Info::op == Op::load_statistic)
struct SlotInput<Info, Tile> {
  GivenStatistic<Tile> given;

  template <class Descriptor>
  EPIFUSE_FUNCTION SlotInput(const Descriptor& descriptor, const typename Tile::Sites& sites) {
    if (Info::present(descriptor)) given.start(StepView(descriptor, Info::place), sites);
  }
};

template <class Info, class Tile>
  requires(Info::draws_early)
struct SlotInput<Info, Tile> {
  Dropout<Tile> dropout;

  template <class Descriptor>
  EPIFUSE_FUNCTION SlotInput(const Descriptor& descriptor, const typename Tile::Sites& /*sites*/)
      : dropout(StepView(descriptor, Info::place)) {}
};

template <class Signature, class Tile, class Descriptor, class Functors, class Context, class Indices>
class UnrolledChain;

template <class Signature, class Tile, class Descriptor, class Functors, class Context, int... I>
class UnrolledChain<Signature, Tile, Descriptor, Functors, Context, std::integer_sequence<int, I...>>
    : SlotInput<SlotInfo<Signature, I>, Tile>... {
 public:
  using Real = typename Tile::Real;
  using Sites = typename Tile::Sites;

  EPIFUSE_FUNCTION UnrolledChain(const Descriptor& descriptor, const Functors& functors, const Sites& sites,
                                 Context& context)
      : SlotInput<SlotInfo<Signature, I>, Tile>(descriptor, sites)...,
        descriptor_(descriptor),
        functors_(functors),
        sites_(sites),
        context_(context) {}

  EPIFUSE_FUNCTION void run() { static_cast<void>((run_slot<I>() && ...)); }

 private:
  static constexpr int V = Tile::width;

  /// Returns false if the pass ends here.
  template <int Index>
  EPIFUSE_FUNCTION bool run_slot() {
    using Info = SlotInfo<Signature, Index>;
    const StepView step(descriptor_, Info::place);
    if (!Info::present(descriptor_)) return true;
    if constexpr (Info::draws_early) {
      constexpr bool flags = Signature::template count<Op::store_mask> != 0;
      SlotInput<Info, Tile>::dropout.template apply<flags>(step, sites_, registers_, context_);
      return true;
    } else if constexpr (Info::op == Op::load_statistic) {
      SlotInput<Info, Tile>::given.apply(step, registers_);
      return true;
    } else if constexpr (Info::any_algorithm) {
      const auto algorithm = static_cast<Algorithm>(step.header.algorithm);
      activate_layer(algorithm, alpha_of<Real>(step, algorithm, false), step.constant<Real>(false, 1),
                     registers_.v);
      return true;
    } else if constexpr (is_tile_op(Info::op)) {
      return operate_on_tile<Info::op, Tile>(step, sites_, registers_, context_);
    } else if constexpr (Info::op == Op::store) {
      if (!context_.writes()) return true;
      const typename Sites::template Writer<Info::size> writer(sites_, step);
      for_each_input<Index>(step, [&](int u, const Real* w) {
        std::uint32_t raw[pack_words(Info::size * V)];
        narrow_pack<Storage<Info::type>, V>(w, raw);
        writer.put(u, raw);
      });
      writer.finish();
      return true;
    } else {
      const PackOperation<Info::op, Tile> operation(step);
      for_each_input<Index>(step, [&](int u, const Real* w) { operation(u, w, registers_); });
      return true;
    }
  }

  /// The slot's transform, as a function of a value and the pack that it belongs to.
  template <int Index>
  EPIFUSE_FUNCTION auto transform_of([[maybe_unused]] const StepView& step) const {
    using Info = SlotInfo<Signature, Index>;
    if constexpr (is_builtin(Info::transform)) {
      const scalar::Formula<Info::algorithm, Real> formula(
          alpha_of<Real>(step, Info::algorithm, Info::with_operand),
          step.constant<Real>(Info::with_operand, 1));
      return [formula](Real w, int /*u*/) {
        return formula.template evaluate<static_cast<Form>(Info::transform)>(w);
      };
    } else if constexpr (Info::transform == Transform::functor) {
      // A user's functor sees only the caller's data.
      return [this](Real w, int u) {
        return sites_.active(u) ? static_cast<Real>(functor_at<Index>(functors_)(w)) : w;
      };
    } else {
      return [](Real w, int /*u*/) { return w; };
    }
  }

  /// Calls visit(u, w) with each pack of the slot's input, transformed.
  template <int Index, class Visit>
  EPIFUSE_FUNCTION void for_each_input(const StepView& step, const Visit& visit) {
    using Info = SlotInfo<Signature, Index>;
    const auto transform = transform_of<Index>(step);
    if constexpr (Info::input == Input::tensor && !Info::streamed) {
      if constexpr (Info::or_f32) {
        if (step.type() == DataType::f32) return read_cached<float, Tile>(step, sites_, transform, visit);
      }
      read_cached<Storage<Info::type>, Tile>(step, sites_, transform, visit);
    } else {
      if constexpr (Info::streamed) SlotInput<Info, Tile>::reader.wait(sites_, step);
      Tile::for_each_pack(sites_, [&](int u) {
        Real w[V];
        take_input<Info>(step, u, w);
        EPIFUSE_UNROLL
        for (int k = 0; k < V; ++k) w[k] = transform(w[k], u);
        visit(u, w);
      });
    }
  }

  template <class Info>
  EPIFUSE_FUNCTION void take_input([[maybe_unused]] const StepView& step, int u, Real* w) {
    if constexpr (Info::streamed) {
      widen_pack<Storage<Info::type>, V>(SlotInput<Info, Tile>::reader.get(u), w);
    } else if constexpr (Info::input == Input::product) {
      context_.take_product(u, w);
    } else {
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k)
        w[k] = Info::input == Input::constant ? step.constant<Real>(false, 0) : registers_.v[u * V + k];
    }
  }

  const Descriptor& descriptor_;
  const Functors& functors_;
  const Sites& sites_;
  Context& context_;
  Registers<Tile> registers_;
};

/// What a kernel needs of a kind of chain: its argument types, the ops it may hold, `prefetch` and `run`.
template <class SignatureType, class FunctorsType = NoFunctors>
struct StaticChain {
  using Signature = SignatureType;
  using Functors = FunctorsType;
  static constexpr bool interpreted = false;
  template <Op op>
  static constexpr bool may_hold = Signature::template count<op> > 0;
  static constexpr bool holds_every_formula = [] {
    bool any = false;
    for (const Slot& slot : Signature::slots) any |= slot.any_algorithm;
    return any;
  }();

  /// The steps, and strides for as many nested operands as there is room for.
  static constexpr int words = [] {
    int total = SlotInfo<Signature, Signature::size>::place;
    for (int i = 0; i < Signature::size; ++i)
      total += has_operand(Signature::slots[i].code) ? max_axes - 1 : 0;
    return total < max_words ? total : max_words;
  }();

  template <class Tile, class Context>
  static EPIFUSE_FUNCTION void run(const Descriptor<words>& descriptor, const Functors& functors,
                                   const typename Tile::Sites& sites, Context& context) {
    UnrolledChain<Signature, Tile, Descriptor<words>, Functors, Context,
                  std::make_integer_sequence<int, Signature::size>>
        chain(descriptor, functors, sites, context);
    chain.run();
  }

  /// Asks for the streamed operands of a tile that some thread will run later.
  template <class Sites>
  static EPIFUSE_FUNCTION void prefetch(const Descriptor<words>& descriptor, const Sites& sites) {
    prefetch_from<0>(descriptor, sites);
  }

 private:
  template <int I, class Sites>
  static EPIFUSE_FUNCTION void prefetch_from([[maybe_unused]] const Descriptor<words>& descriptor,
                                             [[maybe_unused]] const Sites& sites) {
    if constexpr (I < Signature::size) {
      using Info = SlotInfo<Signature, I>;
      const StepView step(descriptor, Info::place);
      if (Info::streamed && Info::present(descriptor)) sites.prefetch(step, Info::size);
      prefetch_from<I + 1>(descriptor, sites);
    }
  }
};

}  // namespace epifuse::detail
