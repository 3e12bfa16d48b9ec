// Runs a chain whose Signature is known at compile time over one tile.
//
// All streamed operands are requested first, then dropout is drawn while they travel. The steps then run pack
// by pack, which keeps few values alive, and stop for the whole tile only where a row must come together.
#pragma once

#include <utility>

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
  static constexpr bool optional = Signature::slots[I].optional;
  static constexpr bool streamed = Signature::slots[I].streamed;
  static constexpr int place = [] {
    int words = 0;
    for (int i = 0; i < I; ++i) words += words_of(Signature::slots[i].code);
    return words;
  }();
  /// The first slot from here on that needs the whole tile.
  static constexpr int run_end = [] {
    int i = I;
    while (i < Signature::size && !is_tile_op(Signature::slots[i].code.op)) ++i;
    return i;
  }();

  static EPIFUSE_FUNCTION bool present(const StepView& step) { return !optional || step.header.present; }
};

/// The raw packs of a slot's input.
template <class Info, class Tile, bool Reads = Info::input == Input::tensor>
struct SlotInput {
  static constexpr bool early = Info::streamed || !Tile::has_rows;
  std::uint32_t raw[Tile::packs][read_words(Info::size, Tile::width)];

  EPIFUSE_FUNCTION SlotInput(const StepView& step, const typename Tile::Sites& sites) {
    if (early && Info::present(step))
      sites.template start_read<Info::size, Info::streamed, Tile::packs>(step, 0, raw);
  }

  EPIFUSE_FUNCTION void read_late(const StepView& step, const typename Tile::Sites& sites, int u) {
    if (!Info::present(step)) return;
    if constexpr (!early) sites.template start_read<Info::size, false, 1>(step, u, raw);
    sites.template finish_read<Info::size, Info::streamed>(step, u, raw[u]);
  }
};

template <class Info, class Tile>
struct SlotInput<Info, Tile, false> {
  EPIFUSE_FUNCTION SlotInput(const StepView& /*step*/, const typename Tile::Sites& /*sites*/) {}
  EPIFUSE_FUNCTION void read_late(const StepView& /*step*/, const typename Tile::Sites& /*sites*/,
                                  int /*u*/) {}
};

struct NoFormula {
  template <class Real>
  EPIFUSE_FUNCTION NoFormula(Real /*alpha*/, Real /*beta*/) {}
};

/// A slot's formula and operation, with their loop-invariant work done.
template <class Info, class Tile>
struct SlotWork {
  using Real = typename Tile::Real;
  static constexpr bool builtin = is_builtin(Info::transform);
  std::conditional_t<builtin, scalar::Formula<Info::algorithm, Real>, NoFormula> formula;
  PackOperation<Info::op, Tile> operation;

  EPIFUSE_FUNCTION SlotWork(const StepView& step, const typename Tile::Sites& sites)
      : formula(builtin ? alpha_of<Real>(step, Info::algorithm, Info::with_operand) : 0,
                builtin ? step.constant<Real>(Info::with_operand, 1) : 0),
        operation(step, sites) {}
};

template <class Signature, class Tile, class Descriptor, class Functors, class Context, class Indices>
class UnrolledChain;

template <class Signature, class Tile, class Descriptor, class Functors, class Context, int... I>
class UnrolledChain<Signature, Tile, Descriptor, Functors, Context, std::integer_sequence<int, I...>>
    : SlotInput<SlotInfo<Signature, I>, Tile>..., SlotWork<SlotInfo<Signature, I>, Tile>... {
 public:
  using Real = typename Tile::Real;
  using Sites = typename Tile::Sites;

  EPIFUSE_FUNCTION UnrolledChain(const Descriptor& descriptor, const Functors& functors, const Sites& sites,
                                 Context& context)
      : SlotInput<SlotInfo<Signature, I>, Tile>(StepView(descriptor, SlotInfo<Signature, I>::place),
                                                sites)...,
        SlotWork<SlotInfo<Signature, I>, Tile>(StepView(descriptor, SlotInfo<Signature, I>::place), sites)...,
        descriptor_(descriptor),
        functors_(functors),
        sites_(sites),
        context_(context) {}

  template <int First>
  EPIFUSE_FUNCTION void run_from() {
    if constexpr (First < Signature::size) {
      using Info = SlotInfo<Signature, First>;
      if constexpr (Info::run_end == First) {
        const StepView step(descriptor_, Info::place);
        if (Info::present(step) && !operate_on_tile<Info::op, Tile>(step, sites_, registers_, context_))
          return;
        run_from<First + 1>();
      } else {
        EPIFUSE_UNROLL
        for (int u = 0; u < Tile::packs; ++u) {
          // Values that outlive a branch cost registers, so only the last run skips packs that do not exist.
          if (Tile::has_rows && Info::run_end == Signature::size && !sites_.active(u)) continue;
          (read_late < I, First <= I && I<Info::run_end>(u), ...);
          (run_slot < I, First <= I && I<Info::run_end>(u), ...);
        }
        run_from<Info::run_end>();
      }
    }
  }

 private:
  static constexpr int V = Tile::width;

  template <int Index, bool Wanted>
  EPIFUSE_FUNCTION void read_late([[maybe_unused]] int u) {
    using Info = SlotInfo<Signature, Index>;
    if constexpr (Wanted) SlotInput<Info, Tile>::read_late(StepView(descriptor_, Info::place), sites_, u);
  }

  /// How many column sums the call has before slot `Index`.
  template <int Index>
  EPIFUSE_FUNCTION int sums_before() const {
    return (int{I < Index && SlotInfo<Signature, I>::op == Op::column_sum &&
                SlotInfo<Signature, I>::present(StepView(descriptor_, SlotInfo<Signature, I>::place))} +
            ...);
  }

  template <int Index, bool Wanted>
  EPIFUSE_FUNCTION void run_slot([[maybe_unused]] int u) {
    if constexpr (Wanted) {
      using Info = SlotInfo<Signature, Index>;
      const StepView step(descriptor_, Info::place);
      if (!Info::present(step) || (writes(Info::op) && !context_.writes())) return;
      const SlotWork<Info, Tile>& work = *this;
      Real w[V];
      if constexpr (Info::input == Input::tensor)
        widen_pack<Storage<Info::type>, V>(SlotInput<Info, Tile>::raw[u], w);
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) {
        if constexpr (Info::input == Input::value) w[k] = registers_.v[u * V + k];
        if constexpr (Info::input == Input::constant) w[k] = step.constant<Real>(false, 0);
        if constexpr (is_builtin(Info::transform))
          w[k] = work.formula.template evaluate<static_cast<Form>(Info::transform)>(w[k]);
        if constexpr (Info::transform == Transform::functor)
          w[k] = static_cast<Real>(functor_at<Index>(functors_)(w[k]));
      }
      work.operation(u, w, registers_);
      if constexpr (stores_elements(Info::op)) {
        std::uint32_t raw[pack_words(Info::size * V)];
        narrow_pack<Storage<Info::type>, V>(w, raw);
        sites_.template write<Info::size>(step, u, raw);
      }
      if constexpr (Info::op == Op::column_sum)
        add_to_columns<Tile>(sums_before<Index>(), u, w, sites_, context_);
    }
  }

  const Descriptor& descriptor_;
  const Functors& functors_;
  const Sites& sites_;
  Context& context_;
  Registers<Tile> registers_;
};

/// What a kernel needs of a kind of chain: its argument types, the ops it may hold, and `run`.
template <class SignatureType, class FunctorsType = NoFunctors>
struct StaticChain {
  using Signature = SignatureType;
  using Functors = FunctorsType;
  template <Op op>
  static constexpr bool may_hold = Signature::template count<op> > 0;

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
    chain.template run_from<0>();
  }
};

}  // namespace epifuse::detail
