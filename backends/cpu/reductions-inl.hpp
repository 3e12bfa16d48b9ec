// The kernels that reduce a tile. One result a position adds whole vectors. One result a line keeps a vector
// of partial results for each line, and adds up the lanes of several lines together; lines narrower than two
// vectors are transposed first. A result's bits depend on its own values and their number alone.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_REDUCTIONS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_REDUCTIONS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_REDUCTIONS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_REDUCTIONS_INL_HPP
#endif

#include <limits>

#include <epifuse/backends/cpu/moves-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

// A fold has `results` accumulators. `add` takes in one vector of each input, and `keep` zeroes the lanes
// that must not count; `join` combines two accumulators.

template <int Results>
struct Adding {
  static constexpr int results = Results;
  template <class V>
  static HWY_INLINE V join(V a, V b) {
    return hn::Add(a, b);
  }
};

struct Sum : Adding<1> {
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[1], const Keep& keep, V value) {
    totals[0] = hn::Add(totals[0], keep(value));
  }
};

struct SumAndProduct : Adding<2> {
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[2], const Keep& keep, V value, V factor) {
    totals[0] = hn::Add(totals[0], keep(value));
    totals[1] = hn::MulAdd(keep(value), keep(factor), totals[1]);
  }
};

struct Squares : Adding<2> {
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[2], const Keep& keep, V value) {
    SumAndProduct::add(totals, keep, value, value);
  }
};

struct SquaresAlone : Adding<1> {
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[1], const Keep& keep, V value) {
    totals[0] = hn::MulAdd(keep(value), keep(value), totals[0]);
  }
};

struct Distances : Adding<2> {
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[2], const Keep& keep, V value, V centre) {
    const V distance = hn::Sub(value, centre);
    SumAndProduct::add(totals, keep, distance, distance);
  }
};

struct LargestExponent {
  static constexpr int results = 1;
  template <class V>
  static HWY_INLINE V join(V a, V b) {
    return hn::Max(a, b);
  }
  template <class V, class Keep>
  static HWY_INLINE void add(V (&totals)[1], const Keep& /*keep*/, V value) {
    totals[0] = hn::Max(totals[0], hn::And(value, splat(std::numeric_limits<hn::TFromV<V>>::infinity())));
  }
};

/// Enough independent accumulators to hide the latency of an addition.
inline constexpr int chains = 4;

template <class Fold, class Real, int Chains>
struct Accumulators {
  Vector<Real> totals[Chains][Fold::results];

  HWY_INLINE Accumulators() {
    EPIFUSE_UNROLLED
    for (int k = 0; k < Chains; ++k) {
      EPIFUSE_UNROLLED
      for (int r = 0; r < Fold::results; ++r) totals[k][r] = splat(Real{0});
    }
  }

  template <class... Vectors>
  HWY_INLINE void add(int chain, Vectors... vectors) {
    Fold::add(totals[chain], [](auto vector) EPIFUSE_SIMD_LAMBDA { return vector; }, vectors...);
  }

  /// Joins the chains into the first.
  HWY_INLINE void gather() {
    EPIFUSE_UNROLLED
    for (int k = Chains - 1; k > 0; --k) {
      EPIFUSE_UNROLLED
      for (int r = 0; r < Fold::results; ++r) totals[k / 2][r] = Fold::join(totals[k / 2][r], totals[k][r]);
    }
  }
};

template <class Fold, class Real>
using Results = Real* const (&)[Fold::results];

/// A fold with one result a position takes so many lines side by side, over all of its inputs. More would be
/// too many streams for the memory system, and could fill a set of the first-level cache.
inline constexpr int band_streams = 8;

/// Lines [first, last) of a tile, and the factor of the totals once they have been added.
template <class Real>
struct Band {
  Index first, last;
  Real weight;
};

template <class Fold, int Chains, class Real, class... Readers>
HWY_INLINE void fold_positions(const Band<Real>& band, Index position, Results<Fold, Real> out, Index place,
                               const Readers&... readers) {
  Accumulators<Fold, Real, Chains> sums;
  for (Index line = band.first; line < band.last; ++line) {
    EPIFUSE_UNROLLED
    for (int k = 0; k < Chains; ++k) sums.add(k, readers.line(line)(position + k * lanes<Real>)...);
  }
  EPIFUSE_UNROLLED
  for (int k = 0; k < Chains; ++k) {
    EPIFUSE_UNROLLED
    for (int r = 0; r < Fold::results; ++r) {
      Real* const to = out[r] + place + k * lanes<Real>;
      const auto total = band.first == 0 ? sums.totals[k][r] : Fold::join(load(to), sums.totals[k][r]);
      store(hn::Mul(total, splat(band.weight)), to);
    }
  }
}

/// Until the end, a last vector that overlaps the one before it has the next whole vector's place.
template <class Fold, class Real, class First, class... Readers>
HWY_INLINE void fold_per_position(Extent extent, Real weight, Results<Fold, Real> out, const First values,
                                  const Readers... readers) {
  constexpr int stride = chains * lanes<Real>;
  constexpr int band_lines = band_streams / First::inputs;
  const bool prefetches = extent.size() > tile_capacity<Real>;
  const int last = std::max(extent.width - lanes<Real>, 0);
  for (int line = 0; line < extent.lines; line += band_lines) {
    const int end = std::min(line + band_lines, extent.lines);
    const Band<Real> band = {line, end, end == extent.lines ? weight : 1};
    const int next_end = prefetches ? std::min(end + band_lines, extent.lines) : end;
    int i = 0;
    for (; i + stride <= extent.width; i += stride) {
      for (int next = end; next < next_end; ++next) {
        for (int k = 0; k < stride; k += cache_line / sizeof(Real)) values.prefetch(next, i + k);
      }
      fold_positions<Fold, chains>(band, i, out, i, values, readers...);
    }
    for (; i < extent.width; i += lanes<Real>) {
      fold_positions<Fold, 1>(band, std::min(i, last), out, i, values, readers...);
    }
  }
  for (Real* totals : out) store(load(totals + ((extent.width - 1) & -lanes<Real>)), totals + last);
}

template <class Fold, class D>
HWY_INLINE auto fold_to_quad([[maybe_unused]] D tag, hn::Vec<D> vector) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > quad_lanes<hn::TFromD<D>>) {
    const hn::Half<D> half;
    return fold_to_quad<Fold>(half, Fold::join(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  } else
#endif
    return vector;
}

/// The lanes of a line's last vector, which overlaps the one before it, that no other vector has.
template <class Real>
HWY_INLINE auto fresh_lanes(int width) {
  return hn::Not(hn::FirstN(Tag<Real>(), -width & (lanes<Real> - 1)));
}

/// Leaves a vector of partial results in the first chain.
template <class Fold, int Chains, class Real, class Mask, class... Inputs>
HWY_INLINE auto fold_line(Index last, Mask fresh, const Inputs... inputs) {
  Accumulators<Fold, Real, Chains> sums;
  Accumulators<Fold, Real, 1> earlier;
  Index i = 0;
  if constexpr (Chains > 1) {
    const Index end = last - (Chains - 1) * lanes<Real>;
    while (true) {
      for (const Index stop = std::min(i + tile_capacity<Real>, end); i < stop; i += Chains * lanes<Real>) {
        EPIFUSE_UNROLLED
        for (int k = 0; k < Chains; ++k) sums.add(k, inputs(i + k * lanes<Real>)...);
      }
      if (i >= end) break;
      // A chain's rounding error grows with its length.
      sums.gather();
      EPIFUSE_UNROLLED
      for (int r = 0; r < Fold::results; ++r) {
        earlier.totals[0][r] = Fold::join(earlier.totals[0][r], sums.totals[0][r]);
      }
      sums = Accumulators<Fold, Real, Chains>();
    }
  }
  if constexpr (Chains == 1) {
    for (; i < last; i += lanes<Real>) sums.add(0, inputs(i)...);
  } else {
    EPIFUSE_UNROLLED
    for (int k = 0; k < Chains - 1; ++k) {
      if (i + k * lanes<Real> < last) sums.add(k, inputs(i + k * lanes<Real>)...);
    }
  }
  Fold::add(
      sums.totals[Chains - 1],
      [fresh](auto vector) EPIFUSE_SIMD_LAMBDA { return hn::IfThenElseZero(fresh, vector); },
      inputs(last)...);
  sums.gather();
  EPIFUSE_UNROLLED
  for (int r = 0; r < Fold::results; ++r) {
    earlier.totals[0][r] =
        Chains > 1 ? Fold::join(earlier.totals[0][r], sums.totals[0][r]) : sums.totals[0][r];
  }
  return earlier;
}

template <class Fold, class Real>
HWY_INLINE void fold_quads(int lines, Real* quads, Real weight, Real* out) {
  constexpr int side = quad_lanes<Real>;
  const QuadTag<Real> tag;
  for (int k = 0; k < side - 1; ++k) hn::Store(hn::Zero(tag), tag, quads + (lines + k) * side);
  for (Index line = 0; line < lines; line += side) {
    hn::Vec<QuadTag<Real>> square[side];
    for (int k = 0; k < side; ++k) square[k] = hn::Load(tag, quads + (line + k) * side);
    transpose_quads<Real>(square);
    for (int span = side / 2; span > 0; span /= 2) {
      for (int k = 0; k < span; ++k) square[k] = Fold::join(square[k], square[k + span]);
    }
    hn::StoreU(hn::Mul(square[0], hn::Set(tag, weight)), tag, out + line);
  }
}

template <class Fold, class Real, class... Readers>
HWY_INLINE void fold_per_line(Extent extent, Real weight, Results<Fold, Real> out, const Readers... readers) {
  constexpr int side = quad_lanes<Real>;
  Buffer<Real, max_panel_rows * side> partial[Fold::results];
  const Index last = extent.width - lanes<Real>;
  const auto fresh = fresh_lanes<Real>(extent.width);
  const auto fold_lines = [&](auto chain_count) EPIFUSE_SIMD_LAMBDA {
    for (Index line = 0; line < extent.lines; ++line) {
      const auto sums =
          fold_line<Fold, decltype(chain_count)::value, Real>(last, fresh, readers.line(line)...);
      EPIFUSE_UNROLLED
      for (int r = 0; r < Fold::results; ++r) {
        hn::Store(fold_to_quad<Fold>(Tag<Real>(), sums.totals[0][r]), QuadTag<Real>(),
                  partial[r].data + line * side);
      }
    }
  };
  if (extent.width > 3 * chains * lanes<Real>) {
    fold_lines(std::integral_constant<int, chains>());
  } else {
    fold_lines(std::integral_constant<int, 1>());
  }
  for (int r = 0; r < Fold::results; ++r) fold_quads<Fold>(extent.lines, partial[r].data, weight, out[r]);
}

/// The shape of a reduction, and copies of its inputs where their lines are too narrow.
template <class Real>
class Folding {
 public:
  HWY_INLINE Folding(Per per, Extent extent)
      : given_(extent),
        narrow_(extent.width < (per == Per::line ? 2 : 1) * lanes<Real>),
        turned_(narrow_ && per == Per::line),
        per_line_(per == Per::line && !turned_),
        extent_(turned_ ? Extent{extent.width, extent.lines} : extent) {}

  HWY_INLINE int results() const { return per_line_ ? extent_.lines : extent_.width; }
  HWY_INLINE int terms() const { return per_line_ ? extent_.width : extent_.lines; }

  HWY_INLINE VectorReader<Real> input(const Block<Real>& block, Buffer<Real>& copy) const {
    if (!narrow_) return VectorReader<Real>(block);
    if (turned_) {
      transpose<Real>(given_, {block.data, block.pitch}, {copy.data, extent_.width});
    } else {
      convert<Real, Real>(given_, {block.data, block.pitch}, {copy.data, extent_.width});
    }
    return VectorReader<Real>({copy.data, extent_.width});
  }

  template <class Fold, class... Readers>
  HWY_INLINE void fold(Real weight, Results<Fold, Real> out, const Readers... readers) const {
    if (per_line_) {
      fold_per_line<Fold>(extent_, weight, out, readers...);
    } else {
      fold_per_position<Fold>(extent_, weight, out, readers...);
    }
  }

  HWY_INLINE void distances(VectorReader<Real> values, const Real* centres,
                            Results<Distances, Real> out) const {
    if (per_line_) {
      fold_per_line<Distances>(extent_, Real{1}, out, values, Reader<Real, true>({centres, 1}));
    } else {
      fold_per_position<Distances>(extent_, Real{1}, out, values, VectorReader<Real>({centres, 0}));
    }
  }

 private:
  Extent given_;
  bool narrow_;
  bool turned_;
  bool per_line_;
  Extent extent_;
};

template <class Real>
void sum_blocks(Per per, Extent extent, const Block<Real>& v, const Block<Real>* h, Real weight, Real* sums,
                Real* products) {
  const Folding<Real> folding(per, extent);
  Buffer<Real> copies[2];
  const auto values = folding.input(v, copies[0]);
  if (h == nullptr) {
    folding.template fold<Sum>(weight, {sums}, values);
  } else {
    folding.template fold<SumAndProduct>(weight, {sums, products}, values, folding.input(*h, copies[1]));
  }
}

template <class Real>
void largest(Per per, Extent extent, const Block<Real>& v, Real* out) {
  const Folding<Real> folding(per, extent);
  Buffer<Real> copy;
  folding.template fold<LargestExponent>(Real{1}, {out}, folding.input(v, copy));
}

template <class Real>
void accumulate(int count, const Real* HWY_RESTRICT terms, double* HWY_RESTRICT totals) {
  for (int i = 0; i < count; ++i) totals[i] += terms[i];
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
