// Runs any chain over one tile, with one switch a step for the whole tile.
#pragma once

#include <epifuse/core/tile/static_chain.hpp>

namespace epifuse::detail {

template <Algorithm A, Form F, int N, class Real>
EPIFUSE_FUNCTION void evaluate_all(Real alpha, Real beta, Real (&values)[N]) {
  if constexpr (has_form(A, F)) {
    const scalar::Formula<A, Real> formula(alpha, beta);
    EPIFUSE_UNROLL
    for (int k = 0; k < N; ++k) values[k] = formula.template evaluate<F>(values[k]);
  }
}

template <int N, class Real>
EPIFUSE_FUNCTION void evaluate_any(unsigned algorithm, unsigned form, Real alpha, Real beta,
                                   Real (&values)[N]) {
  switch (3 * algorithm + form) {
#define EPIFUSE_CASE(name, form)                                                       \
  case 3 * static_cast<unsigned>(Algorithm::name) + static_cast<unsigned>(Form::form): \
    evaluate_all<Algorithm::name, Form::form>(alpha, beta, values);                    \
    break;
#define EPIFUSE_ROW(name, ...) \
  EPIFUSE_CASE(name, value) EPIFUSE_CASE(name, derivative) EPIFUSE_CASE(name, derivative_from_output)
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
#undef EPIFUSE_CASE
    default: break;
  }
}

template <class Tile, class Context>
class Interpreter {
 public:
  using Real = typename Tile::Real;
  using Sites = typename Tile::Sites;

  EPIFUSE_FUNCTION Interpreter(const Sites& sites, Context& context) : sites_(sites), context_(context) {}

  /// Returns false if the pass ends at this step.
  EPIFUSE_FUNCTION bool run(const StepView& step) {
    const auto op = static_cast<Op>(step.header.op);
    if (writes(op) && !is_row_step(op) && !context_.writes()) return true;
    Real w[Tile::size];
    take_input(step, w);
    if (static_cast<Transform>(step.header.transform) != Transform::none) transform(step, w);
    switch (op) {
#define EPIFUSE_ROW(name) \
  case Op::name: operate<Op::name>(step, w); break;
      EPIFUSE_BINARY_OPS(EPIFUSE_ROW)
      EPIFUSE_ROW(assign)
      EPIFUSE_ROW(sum)
      EPIFUSE_ROW(condition)
      EPIFUSE_ROW(select)
      EPIFUSE_ROW(dropout)
      EPIFUSE_ROW(apply_mask)
#undef EPIFUSE_ROW
      case Op::store_mask: operate<Op::store_mask>(step, w); [[fallthrough]];
      case Op::store: store(step, w); break;
      default:
        if constexpr (Tile::has_rows) return run_row_step(op, step, w);
    }
    return true;
  }

 private:
  static constexpr int V = Tile::width;
  static constexpr int U = Tile::packs;
  using Values = Real[Tile::size];
  using Raw = std::uint32_t[U][read_words(sizeof(Real), V)];

  template <class Visit>
  static EPIFUSE_FUNCTION void for_each_pack(const Visit& visit) {
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) visit(u);
  }

  /// Calls visit(size) with the element size as a constant. Types of one size share the code that moves them.
  template <class Visit>
  static EPIFUSE_FUNCTION void visit_size(const StepView& step, const Visit& visit) {
    const int size = size_of(step.type());
    if (size == 2) {
      visit(std::integral_constant<int, 2>{});
    } else if (size == 1) {
      visit(std::integral_constant<int, 1>{});
    } else if (size == 4 || sizeof(Real) == 4) {
      visit(std::integral_constant<int, 4>{});
    } else if constexpr (sizeof(Real) == 8) {
      visit(std::integral_constant<int, 8>{});
    }
  }

  EPIFUSE_FUNCTION void take_input(const StepView& step, Values& w) const {
    const auto input = static_cast<Input>(step.header.input);
    if (input == Input::tensor) {
      Raw raw = {};
      visit_size(step, [&](auto size) {
        sites_.template start_read<decltype(size)::value, false, U>(step, 0, raw);
        for_each_pack(
            [&](int u) { sites_.template finish_read<decltype(size)::value, false>(step, u, raw[u]); });
      });
      visit_operand_type<Real>(step.type(), [&](auto* tag) {
        for_each_pack([&](int u) { widen_pack<std::remove_pointer_t<decltype(tag)>, V>(raw[u], w + u * V); });
      });
    } else if (input == Input::constant) {
      const Real constant = step.constant<Real>(false, 0);
      EPIFUSE_UNROLL
      for (int i = 0; i < Tile::size; ++i) w[i] = constant;
    } else {
      EPIFUSE_UNROLL
      for (int i = 0; i < Tile::size; ++i) w[i] = registers_.v[i];
    }
  }

  EPIFUSE_FUNCTION void transform(const StepView& step, Values& w) const {
#if !defined(EPIFUSE_DEVICE_PASS)
    if (static_cast<Transform>(step.header.transform) == Transform::functor) {
      const auto& functor = *static_cast<const HostFunctor*>(step.words[step.header.words - 1].address);
      if constexpr (sizeof(Real) == 4) {
        functor.f32(functor.object, w, w, Tile::size);
      } else {
        functor.f64(functor.object, w, w, Tile::size);
      }
      return;
    }
#endif
    const Real alpha =
        alpha_of<Real>(step, static_cast<Algorithm>(step.header.algorithm), step.header.has_operand);
    const Real beta = step.constant<Real>(step.header.has_operand, 1);
    // A kernel holds every formula, so each is unrolled over a few elements only. Registers cannot be
    // indexed: the tile rotates past them instead.
    constexpr int batch = sizeof(Real) == 4 ? 8 : 2;
    static_assert(Tile::size % batch == 0);
    EPIFUSE_ROLLED
    for (int done = 0; done < Tile::size; done += batch) {
      Real values[batch];
      EPIFUSE_UNROLL
      for (int k = 0; k < batch; ++k) values[k] = w[k];
      evaluate_any(step.header.algorithm, step.header.transform, alpha, beta, values);
      EPIFUSE_UNROLL
      for (int i = 0; i < Tile::size; ++i)
        w[i] = i + batch < Tile::size ? w[(i + batch) % Tile::size] : values[i % batch];
    }
  }

  template <Op op>
  EPIFUSE_FUNCTION void operate(const StepView& step, Values& w) {
    const PackOperation<op, Tile> operation(step, sites_);
    for_each_pack([&](int u) { operation(u, w + u * V, registers_); });
  }

  EPIFUSE_FUNCTION void store(const StepView& step, const Values& w) const {
    Raw raw = {};
    visit_operand_type<Real>(step.type(), [&](auto* tag) {
      for_each_pack([&](int u) { narrow_pack<std::remove_pointer_t<decltype(tag)>, V>(w + u * V, raw[u]); });
    });
    visit_size(step, [&](auto size) {
      for_each_pack([&](int u) { sites_.template write<decltype(size)::value>(step, u, raw[u]); });
    });
  }

  EPIFUSE_FUNCTION bool run_row_step(Op op, const StepView& step, Values& w) {
    switch (op) {
      case Op::normalize: operate<Op::normalize>(step, w); return true;
      case Op::standardize: operate<Op::standardize>(step, w); return true;
      case Op::column_sum:
        operate<Op::column_sum>(step, w);
        for_each_pack([&](int u) { add_to_columns<Tile>(sums_, u, w + u * V, sites_, context_); });
        ++sums_;
        return true;
#define EPIFUSE_ROW(name) \
  case Op::name: return operate_on_tile<Op::name, Tile>(step, sites_, registers_, context_);
        EPIFUSE_ROW(moments)
        EPIFUSE_ROW(load_statistic)
        EPIFUSE_ROW(store_statistic)
        EPIFUSE_ROW(project)
        EPIFUSE_ROW(block_scale)
#undef EPIFUSE_ROW
      default: return true;
    }
  }

  const Sites& sites_;
  Context& context_;
  Registers<Tile> registers_ = {};
  int sums_ = 0;
};

/// The counterpart of StaticChain for a chain built at run time.
struct InterpretedChain {
  using Functors = NoFunctors;
  template <Op op>
  static constexpr bool may_hold = true;
  static constexpr int words = max_words;

  template <class Tile, class Context>
  static EPIFUSE_FUNCTION void run(const FullDescriptor& descriptor, const Functors& /*functors*/,
                                   const typename Tile::Sites& sites, Context& context) {
    if constexpr (Tile::packed) {
      // Steps load one after another. This keeps the later ones from each waiting for memory in turn.
      for (std::uint32_t streams = descriptor.streams; streams != 0; streams >>= 8) {
        const StepView step(descriptor, static_cast<int>(streams & 255U));
        EPIFUSE_UNROLL
        for (int u = 0; u < Tile::packs; ++u) {
          prefetch(sites.address(step, u, size_of(step.type()), true));
        }
      }
    }
    Interpreter<Tile, Context> interpreter(sites, context);
    EPIFUSE_ROLLED
    for (int place = 0; place < descriptor.end;) {
      const StepView step(descriptor, place);
      if (!interpreter.run(step)) return;
      place += step.header.words;
    }
  }
};

}  // namespace epifuse::detail
