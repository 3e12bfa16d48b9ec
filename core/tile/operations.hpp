// What each Op does to a tile. Compiled chains and the interpreter both run these.
//
// A kernel supplies a context, through which a tile meets its neighbours:
//   writes()                        false in a pass that only measures
//   draw_together(...)              may draw a tile's dropout flags with the help of other threads
// and, if it has rows:
//   leads()                         this tile stores the per-row results
//   moments(v, centred, eps, rows)  fills the rows' states
//   averages(sums)                  turns the tile's sums, two a row, into averages over the rows
//   largest(values)                 turns the tile's largest magnitudes into the rows'
//   add_columns(sum, u, values)     adds pack u to one of the column sums
//   take_product(u, values)         gives pack u of the sums, if the source is a product
// The three that need whole rows return false in a pass that only measures, which ends it.
#pragma once

#include <epifuse/core/scalar_math.hpp>
#include <epifuse/core/statistics.hpp>
#include <epifuse/core/tile/draw.hpp>

namespace epifuse::detail {

namespace binary_ops {

template <class Real>
EPIFUSE_FUNCTION Real select(bool mask, Real a, Real b) {
  return mask ? a : b;
}

#include <epifuse/core/binary.inl>

#if defined(__CUDA_ARCH__)
// nvcc would fuse these with a neighbouring stage in one kernel and not in another, and a result's bits would
// depend on the kernel chosen.
#define EPIFUSE_UNFUSED(op, Real, intrinsic)                    \
  template <>                                                   \
  EPIFUSE_FUNCTION Real combine<Op::op, Real>(Real v, Real w) { \
    return intrinsic(v, w);                                     \
  }
EPIFUSE_UNFUSED(add, float, __fadd_rn)
EPIFUSE_UNFUSED(sub, float, __fsub_rn)
EPIFUSE_UNFUSED(mul, float, __fmul_rn)
EPIFUSE_UNFUSED(add, double, __dadd_rn)
EPIFUSE_UNFUSED(sub, double, __dsub_rn)
EPIFUSE_UNFUSED(mul, double, __dmul_rn)
#undef EPIFUSE_UNFUSED
#endif

}  // namespace binary_ops

/// The context of a work item that is on its own.
struct LoneContext {
  static EPIFUSE_FUNCTION bool writes() { return true; }
  template <class Tile>
  static EPIFUSE_FUNCTION bool draw_together(const Draw& /*draw*/, const TileIndices& /*indices*/,
                                             std::uint32_t& /*flags*/) {
    return false;
  }
};

template <class Tile>
struct Registers {
  using Real = typename Tile::Real;
  Real v[Tile::size] = {};
  Real h[Tile::has_rows ? Tile::size : 1] = {};
  std::uint32_t keep = 0;
  /// How many have been taken so far.
  int column_sums = 0;
  RowState<Real> rows[Tile::rows];
};

/// Only linear's alpha, which the `scale` stage uses, can be in device memory.
template <class Real>
EPIFUSE_FUNCTION Real alpha_of(const StepView& step, Algorithm algorithm, bool has_operand) {
  return algorithm == Algorithm::linear ? step.parameter<Real>(has_operand, 0)
                                        : step.constant<Real>(has_operand, 0);
}

/// The step needs the whole tile at once; the others go pack by pack.
constexpr EPIFUSE_FUNCTION bool is_tile_op(Op op) {
  return op == Op::dropout || op == Op::store_mask || op == Op::column_sum ||
         (is_row_step(op) && op != Op::standardize);
}

/// A pack-by-pack step other than a store to memory, with what it works out once a tile.
template <Op op, class Tile>
class PackOperation {
 public:
  using Real = typename Tile::Real;
  static constexpr int V = Tile::width;

  EPIFUSE_FUNCTION explicit PackOperation([[maybe_unused]] const StepView& step) {
    if constexpr (op == Op::sum) {
      a_ = step.parameter<Real>(true, 0);
      b_ = step.parameter<Real>(true, 1);
    } else if constexpr (op == Op::apply_mask) {
      const DropoutRule<Real> rule(step.parameter<float>(true, 0));
      a_ = rule.scale;
      b_ = rule.dropped;
      keeps_any_ = rule.keeps_any;
    }
  }

  EPIFUSE_FUNCTION void operator()(int u, [[maybe_unused]] const Real* w, Registers<Tile>& registers) const {
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) {
      const int i = u * V + k;
      Real& v = registers.v[i];
      if constexpr (is_binary(op)) v = binary_ops::combine<op>(v, w[k]);
      if constexpr (op == Op::assign) v = w[k];
      if constexpr (op == Op::sum) v = multiply_add(a_, binary_ops::combine<Op::sub>(w[k], b_), v);
      if constexpr (op == Op::condition)
        registers.keep = (registers.keep & ~(1U << i)) | (w[k] != 0 ? 1U << i : 0U);
      if constexpr (op == Op::select) v = (registers.keep >> i & 1U) != 0 ? v : w[k];
      if constexpr (op == Op::apply_mask) v = w[k] != 0 && keeps_any_ ? v * a_ : b_;
      if constexpr (op == Op::standardize) {
        const RowState<Real>& row = registers.rows[Tile::row_of(u, k)];
        registers.h[i] = (w[k] - row.centre) * row.inv_std;
      }
    }
  }

 private:
  Real a_ = 0;
  Real b_ = 0;
  bool keeps_any_ = false;
};

/// Calls visit(row, exists, address) for each of the tile's rows in an operand with one element a row.
template <class Tile, class Visit>
EPIFUSE_FUNCTION void for_each_row(const StepView& step, const typename Tile::Sites& sites, int size,
                                   const Visit& visit) {
  const auto packs = sites.cursor(step, size);
  EPIFUSE_UNROLL
  for (int row = 0; row < Tile::rows; ++row) {
    if constexpr (Tile::across) {
      visit(row, sites.active(0), displaced(packs.first, row * step.inner_stride() * size));
    } else {
      visit(row, sites.active(row), packs.at(row));
    }
  }
}

/// Dropout, with its scalars read.
template <class Tile>
class Dropout {
 public:
  EPIFUSE_FUNCTION explicit Dropout(const StepView& step)
      : rule_(step.parameter<float>(true, 0)),
        draw_{rule_.least_kept, rule_.keeps_any, static_cast<DropoutVariant>(step.header.mode),
              static_cast<std::uint64_t>(step.parameter<std::int64_t>(true, 1)),
              static_cast<std::uint64_t>(step.parameter<std::int64_t>(true, 2))} {}

  /// `Flags` says that a later step may store the mask.
  template <bool Flags, class Context>
  EPIFUSE_FUNCTION void apply(const StepView& step, const typename Tile::Sites& sites,
                              Registers<Tile>& registers, const Context& context) const {
    registers.keep = 0;
    draw_tile<Tile>(draw_, step, sites, context, [&](int i, bool kept) {
      registers.v[i] = kept ? registers.v[i] * rule_.scale : rule_.dropped;
      if (Flags) set_bit_if(kept, i, registers.keep);
    });
  }

 private:
  DropoutRule<typename Tile::Real> rule_;
  Draw draw_;
};

/// A given statistic, whose loads can start before it is needed.
template <class Tile>
struct GivenStatistic {
  using Real = typename Tile::Real;
  Real values[Tile::rows] = {};

  EPIFUSE_FUNCTION void start(const StepView& step, const typename Tile::Sites& sites) {
    const bool doubles = sizeof(Real) == 8 && step.type() == DataType::f64;
    for_each_row<Tile>(step, sites, doubles ? 8 : 4, [&](int row, bool exists, const char* address) {
      values[row] =
          doubles ? read_element<Real, Real>(exists, address) : read_element<float, Real>(exists, address);
    });
  }

  EPIFUSE_FUNCTION void apply(const StepView& step, Registers<Tile>& registers) const {
    EPIFUSE_UNROLL
    for (int row = 0; row < Tile::rows; ++row)
      registers.rows[row].set(static_cast<Statistic>(step.header.mode), values[row],
                              step.constant<Real>(true, 0));
  }
};

template <class Tile>
EPIFUSE_FUNCTION void store_mask(const StepView& step, const typename Tile::Sites& sites,
                                 std::uint32_t keep) {
  constexpr int V = Tile::width;
  const typename Tile::Sites::template Writer<1> writer(sites, step);
  Tile::for_each_pack(sites, [&](int u) {
    std::uint32_t raw[pack_words(V)];
    // The product copies each of four bits to the foot of a byte.
    EPIFUSE_UNROLL
    for (int k = 0; k < V; k += 4) raw[k / 4] = (keep >> (u * V + k) & 15U) * 0x00204081U & 0x01010101U;
    writer.put(u, raw);
  });
  writer.finish();
}

/// The larger of two magnitudes, or NaN if either is.
template <class Real>
EPIFUSE_FUNCTION Real larger(Real a, Real b) {
#if defined(EPIFUSE_HAS_NAN_MIN_MAX)
  if constexpr (sizeof(Real) == 4)
    return instruction::max_or_nan(a, b);
  else
#endif
    return binary_ops::combine<Op::max>(a, b);
}

template <class Tile>
EPIFUSE_FUNCTION void normalize(const typename Tile::Sites& sites, Registers<Tile>& registers) {
  auto& v = registers.v;
  const auto& rows = registers.rows;
  // Most rows keep the centre 0 (core/centring.hpp).
  bool moved = false;
  EPIFUSE_UNROLL
  for (int row = 0; row < Tile::rows; ++row) moved |= rows[row].centre != 0;
  if (moved) Tile::for_each_element(sites, [&](int i, int row) { v[i] -= rows[row].centre; });
  Tile::for_each_element(sites, [&](int i, int row) {
    v[i] = multiply_add(v[i], rows[row].inv_std, -rows[row].shift * rows[row].inv_std);
  });
}

template <class Tile, class Context>
EPIFUSE_FUNCTION bool project(const StepView& step, const typename Tile::Sites& sites,
                              Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  const auto mode = static_cast<RowMode>(step.header.mode);
  auto& v = registers.v;
  const auto& h = registers.h;
  if (mode == RowMode::fixed) {
    Tile::for_each(sites, [&](int i, int row) { v[i] *= registers.rows[row].inv_std; });
    return true;
  }
  Real sums[2 * Tile::rows] = {};
  Tile::for_each(sites, [&](int i, int row) {
    sums[2 * row] += v[i];
    sums[2 * row + 1] = multiply_add(v[i], h[i], sums[2 * row + 1]);
  });
  if (!context.averages(sums)) return false;
  Tile::for_each_element(sites, [&](int i, int row) {
    const Real mean = mode == RowMode::centred ? sums[2 * row] : 0;
    v[i] = multiply_add(-h[i], sums[2 * row + 1], v[i] - mean) * registers.rows[row].inv_std;
  });
  return true;
}

template <class Tile, class Context>
EPIFUSE_FUNCTION bool scale_blocks(const StepView& step, const typename Tile::Sites& sites,
                                   Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  auto& v = registers.v;
  Real values[Tile::rows] = {};
  Tile::for_each(sites, [&](int i, int row) { values[row] = larger(values[row], scalar::abs(v[i])); });
  if (!context.largest(values)) return false;
  const Real limit = step.constant<Real>(true, 0);
  if (context.leads()) {
    for_each_row<Tile>(step, sites, 1, [&](int row, bool exists, char* address) {
      const std::uint32_t code = BlockScale<Real>(values[row], limit).code;
      write_pack<1>(exists, address, &code);
    });
  }
  Tile::for_each_element(sites, [&](int i, int row) {
    const Real scaled = v[i] * BlockScale<Real>(values[row], limit).reciprocal;
    v[i] = scalar::at_least(scalar::at_most(scaled, limit), -limit);
  });
  return true;
}

/// Across the lines a pack's lanes are rows of one column.
template <class Tile, class Context>
EPIFUSE_FUNCTION void add_to_columns(const StepView& step, const typename Tile::Sites& sites,
                                     Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  constexpr int V = Tile::width;
  const auto add = [&](const auto& term) {
    Tile::for_each_pack(sites, [&](int u) {
      if (!sites.active(u)) return;
      Real terms[V];
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) terms[k] = term(u * V + k);
      EPIFUSE_UNROLL
      for (int k = 1; k < (Tile::across ? V : 1); ++k) terms[0] += terms[k];
      context.add_columns(registers.column_sums, Tile::holding == Holding::row_a_pack ? 0 : u, terms);
    });
  };
  if ((step.header.mode & times_standardized) != 0) {
    add([&](int i) { return registers.v[i] * registers.h[i]; });
  } else {
    add([&](int i) { return registers.v[i]; });
  }
  ++registers.column_sums;
}

/// Returns false if the pass ends here.
template <Op op, class Tile, class Context>
EPIFUSE_FUNCTION bool operate_on_tile(const StepView& step, const typename Tile::Sites& sites,
                                      Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  [[maybe_unused]] const bool doubles = sizeof(Real) == 8 && step.type() == DataType::f64;
  [[maybe_unused]] const auto kind = static_cast<Statistic>(step.header.mode);
  if constexpr (op == Op::dropout) {
    Dropout<Tile>(step).template apply<true>(step, sites, registers, context);
    return true;
  } else if constexpr (op == Op::store_mask) {
    if (context.writes()) store_mask<Tile>(step, sites, registers.keep);
    return true;
  } else if constexpr (op == Op::column_sum) {
    if (context.writes()) add_to_columns<Tile>(step, sites, registers, context);
    return true;
  } else if constexpr (op == Op::moments) {
    const bool centred = static_cast<RowMode>(step.header.mode) == RowMode::centred;
    return context.moments(registers.v, centred, step.constant<Real>(false, 0), registers.rows);
  } else if constexpr (op == Op::normalize) {
    normalize<Tile>(sites, registers);
    return true;
  } else if constexpr (op == Op::project) {
    return project<Tile>(step, sites, registers, context);
  } else if constexpr (op == Op::block_scale) {
    return scale_blocks<Tile>(step, sites, registers, context);
  } else if constexpr (op == Op::load_statistic) {
    GivenStatistic<Tile> given;
    given.start(step, sites);
    given.apply(step, registers);
    return true;
  } else {
    if (!context.leads()) return true;
    for_each_row<Tile>(step, sites, doubles ? 8 : 4, [&](int row, bool exists, char* address) {
      const Real value = registers.rows[row].get(kind);
      doubles ? write_element<Real>(exists, address, value) : write_element<float>(exists, address, value);
    });
    return true;
  }
}

}  // namespace epifuse::detail
