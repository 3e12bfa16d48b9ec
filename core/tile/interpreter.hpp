// Runs any chain over one tile, with one switch a step for the whole tile.
#pragma once

#include <epifuse/core/tile/static_chain.hpp>

namespace epifuse::detail {

template <class Tile, class Context>
class Interpreter {
 public:
  using Real = typename Tile::Real;
  using Sites = typename Tile::Sites;

  EPIFUSE_FUNCTION Interpreter(const Sites& sites, Context& context) : sites_(sites), context_(context) {}

  /// Returns false if the pass ends at this step.
  EPIFUSE_FUNCTION bool run(const StepView& step) {
    const auto op = static_cast<Op>(step.header.op);
    if (op == Op::store && !context_.writes()) return true;
    if (op == Op::dropout) return operate_on_tile<Op::dropout, Tile>(step, sites_, registers_, context_);
    if (op == Op::store_mask)
      return operate_on_tile<Op::store_mask, Tile>(step, sites_, registers_, context_);
    if constexpr (Tile::has_rows) {
      if (is_tile_op(op)) return run_row_step(op, step);
    }
    if constexpr (has_short_cuts) {
      if (take_short_cut(op, step)) return true;
    }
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
      EPIFUSE_ROW(apply_mask)
#undef EPIFUSE_ROW
      case Op::store: store(step, w); break;
      default:
        if constexpr (Tile::has_rows) operate<Op::standardize>(step, w);
    }
    return true;
  }

 private:
  static constexpr int V = Tile::width;
  static constexpr int U = Tile::packs;
  using Values = Real[Tile::size];
  using Raw = std::uint32_t[U][pack_words(sizeof(Real) * V)];

  /// The kernels that run most chains spend more code on the commonest steps.
  static constexpr bool has_short_cuts = V > 1 && !Tile::has_rows && sizeof(Real) == 4;

  /// Loads, activates or stores v where it is, with no copy through w.
  EPIFUSE_FUNCTION bool take_short_cut(Op op, const StepView& step) {
    const auto input = static_cast<Input>(step.header.input);
    const auto transform = static_cast<Transform>(step.header.transform);
    if (op == Op::assign && input == Input::value && transform == Transform::value) {
      activate_any(step.header.algorithm,
                   alpha_of<Real>(step, static_cast<Algorithm>(step.header.algorithm), false),
                   step.constant<Real>(false, 1), registers_.v);
    } else if (op == Op::assign && input == Input::tensor && transform == Transform::none) {
      load(step, registers_.v);
    } else if (op == Op::store && transform == Transform::none) {
      store(step, registers_.v);
    } else {
      return false;
    }
    return true;
  }

  template <class Visit>
  static EPIFUSE_FUNCTION void for_each_pack(const Visit& visit) {
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) visit(u);
  }

  /// Calls visit(size) with the element size as a constant. Types of one size share the code that moves them.
  template <class Visit>
  static EPIFUSE_FUNCTION void visit_size(const StepView& step, const Visit& visit) {
    const DataType type = step.type();
    if (type == DataType::f16 || type == DataType::bf16) {
      visit(std::integral_constant<int, 2>{});
    } else if (type == DataType::f32 || type == DataType::s32) {
      visit(std::integral_constant<int, 4>{});
    } else if (sizeof(Real) == 8 && type == DataType::f64) {
      visit(std::integral_constant<int, sizeof(Real)>{});
    } else {
      visit(std::integral_constant<int, 1>{});
    }
  }

  /// Calls visit(tag) with a null pointer to the operand's type, which has this size.
  template <int Size, class Visit>
  static EPIFUSE_FUNCTION void visit_type_of_size(DataType type, const Visit& visit) {
#define EPIFUSE_ROW(name, Type)                                            \
  if constexpr (sizeof(Type) == Size) {                                    \
    if (type == DataType::name) return visit(static_cast<Type*>(nullptr)); \
  }
    EPIFUSE_DATA_TYPES(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    __builtin_unreachable();
  }

  /// Follows a conversion from or to T. If that is only a copy, Clang 22 for AMD may move it into another
  /// type's branch, and leave stale values in this one (https://github.com/llvm/llvm-project/pull/183792).
  template <class T, class Value, int N>
  static EPIFUSE_FUNCTION void keep_in_branch([[maybe_unused]] Value (&values)[N]) {
#if defined(__HIP_DEVICE_COMPILE__)
    if constexpr (std::is_same_v<T, Real>) {
      EPIFUSE_UNROLL
      for (Value& value : values) value = unhoisted(value);
    }
#endif
  }

  template <int Size>
  EPIFUSE_FUNCTION void read(const StepView& step, Raw& raw) const {
    if (V > 1 && step.inner_stride() == 0) {
      const auto packs = sites_.cursor(step, Size);
      for_each_pack([&](int u) {
        std::uint32_t element[pack_words(Size)];
        read_pack<Size>(sites_.wanted(u), packs.at(u), element);
        replicate<Size, V>(element, raw[u]);
      });
    } else {
      typename Sites::template Reader<Size, false> reader;
      reader.start(sites_, step);
      for_each_pack([&](int u) {
        EPIFUSE_UNROLL
        for (int i = 0; i < pack_words(Size * V); ++i) raw[u][i] = reader.get(u)[i];
      });
    }
  }

  EPIFUSE_FUNCTION void load(const StepView& step, Values& values) const {
    visit_size(step, [&](auto size) {
      constexpr int bytes = decltype(size)::value;
      Raw raw;
      read<bytes>(step, raw);
      visit_type_of_size<bytes>(step.type(), [&](auto* tag) {
        using T = std::remove_pointer_t<decltype(tag)>;
        for_each_pack([&](int u) { widen_pack<T, V>(raw[u], values + u * V); });
        keep_in_branch<T>(values);
      });
    });
  }

  EPIFUSE_FUNCTION void take_input(const StepView& step, Values& w) const {
    const auto input = static_cast<Input>(step.header.input);
    if (input == Input::tensor) {
      load(step, w);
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
      const auto count = static_cast<std::size_t>(sites_.count) * V;
      if constexpr (sizeof(Real) == 4) {
        functor.f32(functor.object, w, w, count);
      } else {
        functor.f64(functor.object, w, w, count);
      }
      return;
    }
#endif
    const Real alpha =
        alpha_of<Real>(step, static_cast<Algorithm>(step.header.algorithm), step.header.has_operand);
    const Real beta = step.constant<Real>(step.header.has_operand, 1);
    // As a column's scale does, where the packs are stacked over the lines.
    const bool repeats = has_short_cuts && static_cast<Input>(step.header.input) == Input::tensor &&
                         sites_.cursor(step, 1).step == 0;
    rotate_through(w, [&](auto& batch) {
      evaluate_any(step.header.algorithm, step.header.transform, alpha, beta, batch);
      if (repeats) {
        EPIFUSE_UNROLL
        for (int i = 0; i < Tile::size; ++i) w[i] = batch[i % V % formula_batch<Real>];
      }
      return !repeats;
    });
  }

  template <Op op>
  EPIFUSE_FUNCTION void operate(const StepView& step, const Values& w) {
    const PackOperation<op, Tile> operation(step);
    for_each_pack([&](int u) { operation(u, w + u * V, registers_); });
  }

  EPIFUSE_FUNCTION void store(const StepView& step, const Values& w) const {
    visit_size(step, [&](auto size) {
      Raw raw;
      visit_type_of_size<decltype(size)::value>(step.type(), [&](auto* tag) {
        using T = std::remove_pointer_t<decltype(tag)>;
        for_each_pack([&](int u) {
          narrow_pack<T, V>(w + u * V, raw[u]);
          keep_in_branch<T>(raw[u]);
        });
      });
      const typename Sites::template Writer<decltype(size)::value> writer(sites_, step);
      for_each_pack([&](int u) { writer.put(u, raw[u]); });
    });
  }

  EPIFUSE_FUNCTION bool run_row_step(Op op, const StepView& step) {
    switch (op) {
#define EPIFUSE_ROW(name) \
  case Op::name: return operate_on_tile<Op::name, Tile>(step, sites_, registers_, context_);
      EPIFUSE_ROW(moments)
      EPIFUSE_ROW(load_statistic)
      EPIFUSE_ROW(store_statistic)
      EPIFUSE_ROW(column_sum)
      EPIFUSE_ROW(normalize)
      EPIFUSE_ROW(project)
      EPIFUSE_ROW(block_scale)
#undef EPIFUSE_ROW
      default: return true;
    }
  }

  const Sites& sites_;
  Context& context_;
  Registers<Tile> registers_;
};

/// The counterpart of StaticChain for a chain built at run time.
struct InterpretedChain {
  using Functors = NoFunctors;
  static constexpr bool interpreted = true;
  template <Op op>
  static constexpr bool may_hold = true;
  static constexpr bool holds_every_formula = true;
  static constexpr int words = max_words;

  template <class Tile, class Context>
  static EPIFUSE_FUNCTION void run(const FullDescriptor& descriptor, const Functors& /*functors*/,
                                   const typename Tile::Sites& sites, Context& context) {
    Interpreter<Tile, Context> interpreter(sites, context);
    EPIFUSE_ROLLED
    for (int place = 0; place < descriptor.end;) {
      const StepView step(descriptor, place);
      if (!interpreter.run(step)) return;
      place += step.header.words;
    }
  }

  template <class Sites>
  static EPIFUSE_FUNCTION void prefetch(const FullDescriptor& descriptor, const Sites& sites) {
    EPIFUSE_ROLLED
    for (std::uint32_t streams = descriptor.streams; streams != 0; streams >>= 8) {
      const StepView step(descriptor, static_cast<int>(streams & 255U) - 1);
      sites.prefetch(step, size_of(step.type()));
    }
  }
};

}  // namespace epifuse::detail
