// What each Op does to a tile. Compiled chains and the interpreter both run these.
//
// A kernel with rows supplies a context, through which a tile meets the rest of its rows:
//   writes()                        false in a pass that only measures
//   leads()                         this tile stores the per-row results
//   moments(v, centred, eps, rows)  fills the rows' states
//   averages(sums)                  turns the tile's sums, two a row, into averages over the rows
//   largest(values)                 turns the tile's largest magnitudes into the rows'
//   add_columns(sum, u, values)     adds pack u to one of the column sums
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

/// The context of a kernel without rows.
struct NoRows {
  static EPIFUSE_FUNCTION bool writes() { return true; }
};

template <class Tile>
struct Registers {
  using Real = typename Tile::Real;
  Real v[Tile::size];
  Real h[Tile::has_rows ? Tile::size : 1];
  std::uint32_t keep = 0;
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
  return is_row_step(op) && op != Op::normalize && op != Op::standardize;
}

/// A pack-by-pack step other than a store to memory, with what it works out once a tile.
template <Op op, class Tile>
class PackOperation {
 public:
  using Real = typename Tile::Real;
  static constexpr int V = Tile::width;

  EPIFUSE_FUNCTION PackOperation(const StepView& step, const typename Tile::Sites& sites) {
    if constexpr (op == Op::sum) {
      a_ = step.parameter<Real>(true, 0);
      b_ = step.parameter<Real>(true, 1);
    } else if constexpr (op == Op::dropout || op == Op::apply_mask) {
      const DropoutRule<Real> rule(step.parameter<float>(true, 0));
      a_ = rule.scale;
      b_ = rule.dropped;
      if constexpr (op == Op::dropout) {
        if (step.header.present) flags_ = draw_tile<Tile>(step, sites, rule);
      } else {
        flags_ = rule.keeps_any;
      }
    } else if constexpr (op == Op::column_sum) {
      flags_ = step.header.mode & times_standardized;
    }
  }

  /// For a column sum and for the mask, leaves in w what is to be added or stored.
  EPIFUSE_FUNCTION void operator()(int u, Real* w, Registers<Tile>& registers) const {
    if constexpr (op == Op::dropout) registers.keep = flags_;
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) {
      const int i = u * V + k;
      Real& v = registers.v[i];
      [[maybe_unused]] const bool kept = (registers.keep >> i & 1U) != 0;
      if constexpr (is_binary(op)) v = binary_ops::combine<op>(v, w[k]);
      if constexpr (op == Op::assign) v = w[k];
      if constexpr (op == Op::sum) v = multiply_add(a_, binary_ops::combine<Op::sub>(w[k], b_), v);
      if constexpr (op == Op::condition)
        registers.keep = (registers.keep & ~(1U << i)) | (w[k] != 0 ? 1U << i : 0U);
      if constexpr (op == Op::select) v = kept ? v : w[k];
      if constexpr (op == Op::dropout) v = kept ? v * a_ : b_;
      if constexpr (op == Op::apply_mask) v = w[k] != 0 && flags_ != 0 ? v * a_ : b_;
      if constexpr (op == Op::store_mask) w[k] = kept ? 1 : 0;
      if constexpr (op == Op::column_sum) w[k] = flags_ != 0 ? v * registers.h[i] : v;
      if constexpr (op == Op::normalize) v = registers.rows[Tile::row_of(k)].standardize(v);
      if constexpr (op == Op::standardize) {
        const RowState<Real>& row = registers.rows[Tile::row_of(k)];
        registers.h[i] = (w[k] - row.centre) * row.inv_std;
      }
    }
  }

 private:
  Real a_ = 0;
  Real b_ = 0;
  std::uint32_t flags_ = 0;
};

/// Calls visit(row, address) for each of the tile's rows in an operand with one element a row.
template <class Tile, class Visit>
EPIFUSE_FUNCTION void for_each_row(const StepView& step, const typename Tile::Sites& sites, int size,
                                   const Visit& visit) {
  if (!sites.active(0)) return;
  // Along the lines the inner stride does not count: it is 0, or there is one position.
  char* const first =
      step.data() + (Tile::across ? sites.offset(step, 0) : sites.line_offset(step, 0)) * size;
  EPIFUSE_UNROLL
  for (int row = 0; row < Tile::rows; ++row) {
    if (!Tile::across || sites.valid(0, row)) visit(row, first + row * step.inner_stride() * size);
  }
}

/// The larger of two magnitudes, or NaN if either is.
template <class Real>
EPIFUSE_FUNCTION Real larger(Real a, Real b) {
  return binary_ops::combine<Op::max>(a, b);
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
  EPIFUSE_UNROLL
  for (int i = 0; i < Tile::size; ++i) {
    const int row = Tile::row_of(i % Tile::width);
    const Real mean = mode == RowMode::centred ? sums[2 * row] : 0;
    v[i] = multiply_add(-h[i], sums[2 * row + 1], v[i] - mean) * registers.rows[row].inv_std;
  }
  return true;
}

template <class Tile, class Context>
EPIFUSE_FUNCTION bool scale_blocks(const StepView& step, const typename Tile::Sites& sites,
                                   Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  auto& v = registers.v;
  Real values[Tile::rows] = {};
  Tile::for_each(sites, [&](int i, int row) { values[row] = larger(values[row], v[i] < 0 ? -v[i] : v[i]); });
  if (!context.largest(values)) return false;
  const Real limit = step.constant<Real>(true, 0);
  if (context.leads()) {
    for_each_row<Tile>(step, sites, 1, [&](int row, char* address) {
      write_global<false>(address, BlockScale<Real>(values[row], limit).code);
    });
  }
  EPIFUSE_UNROLL
  for (int i = 0; i < Tile::size; ++i) {
    const Real scaled = v[i] * BlockScale<Real>(values[Tile::row_of(i % Tile::width)], limit).reciprocal;
    v[i] = scaled > limit ? limit : scaled < -limit ? -limit : scaled;
  }
  return true;
}

/// Returns false if the pass ends here.
template <Op op, class Tile, class Context>
EPIFUSE_FUNCTION bool operate_on_tile(const StepView& step, const typename Tile::Sites& sites,
                                      Registers<Tile>& registers, Context& context) {
  using Real = typename Tile::Real;
  [[maybe_unused]] const bool doubles = sizeof(Real) == 8 && step.type() == DataType::f64;
  [[maybe_unused]] const auto kind = static_cast<Statistic>(step.header.mode);
  if constexpr (op == Op::moments) {
    const bool centred = static_cast<RowMode>(step.header.mode) == RowMode::centred;
    return context.moments(registers.v, centred, step.constant<Real>(false, 0), registers.rows);
  } else if constexpr (op == Op::project) {
    return project<Tile>(step, sites, registers, context);
  } else if constexpr (op == Op::block_scale) {
    return scale_blocks<Tile>(step, sites, registers, context);
  } else if constexpr (op == Op::load_statistic) {
    for_each_row<Tile>(step, sites, doubles ? 8 : 4, [&](int row, const char* address) {
      const Real value = doubles ? static_cast<Real>(read_global<false, double>(address))
                                 : read_global<false, float>(address);
      registers.rows[row].set(kind, value, step.constant<Real>(true, 0));
    });
    return true;
  } else {
    if (!context.leads()) return true;
    for_each_row<Tile>(step, sites, doubles ? 8 : 4, [&](int row, char* address) {
      const Real value = registers.rows[row].get(kind);
      if (doubles) {
        write_global<false>(address, static_cast<double>(value));
      } else {
        write_global<false>(address, static_cast<float>(value));
      }
    });
    return true;
  }
}

/// Adds a pack to a column sum. Across the lines its lanes are rows of one column.
template <class Tile, class Context>
EPIFUSE_FUNCTION void add_to_columns(int sum, int u, const typename Tile::Real* w,
                                     const typename Tile::Sites& sites, Context& context) {
  if (!sites.active(u)) return;
  if constexpr (Tile::across) {
    typename Tile::Real total = 0;
    EPIFUSE_UNROLL
    for (int k = 0; k < Tile::width; ++k) total += sites.valid(u, k) ? w[k] : 0;
    context.add_columns(sum, u, &total);
  } else {
    context.add_columns(sum, u, w);
  }
}

}  // namespace epifuse::detail
