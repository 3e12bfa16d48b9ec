// The statistics of rows. A first pass sums the values and their squares, which serves a row whose mean is
// small beside its spread. Any other row is summed again, as distances from that mean, so that nothing large
// ever cancels.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_MOMENTS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_MOMENTS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_MOMENTS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_MOMENTS_INL_HPP
#endif

#include <limits>

#include <epifuse/backends/cpu/reductions-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

/// The arithmetic on the sums of rows of one length, with a row in each lane.
template <class Real>
class Measure {
 public:
  using V = Vector<Real>;

  HWY_INLINE Measure(int terms, bool centred, Real epsilon)
      : terms_(static_cast<Real>(terms)), weight_(1 / terms_), epsilon_(epsilon), centred_(centred) {}

  HWY_INLINE V mean(V sum) const { return hn::Mul(sum, splat(weight_)); }

  /// The mean accounts for a third of the squares or more, or they overflowed.
  HWY_INLINE auto is_far(V sum, V squares) const {
    const auto finite = hn::Lt(squares, splat(std::numeric_limits<Real>::infinity()));
    return hn::Not(hn::And(finite, hn::Lt(hn::Mul(hn::Mul(sum, splat(3 * weight_)), sum), squares)));
  }

  /// Stores a vector of statistics from row `at` on. Returns the lanes that are not to be trusted.
  HWY_INLINE auto conclude(V centre, V sum, V squares, PanelStatistics<Real>& rows, int at) const {
    const V zero = splat(Real{0});
    V shift = zero;
    if (centred_) {
      // A true division, so that a constant row has exactly its value as mean and no variance.
      const V gap = hn::Div(sum, splat(terms_));
      squares = hn::NegMulAdd(sum, gap, squares);
      squares = hn::IfThenZeroElse(hn::Lt(squares, zero), squares);
      const V moved = hn::Add(centre, gap);
      shift = hn::Sub(gap, hn::Sub(moved, centre));
      centre = moved;
    }
    const V variance = mean(squares);
    const V square = hn::Add(variance, splat(epsilon_));
    store(centre, rows.centre.data + at);
    store(shift, rows.shift.data + at);
    store(variance, rows.variance.data + at);
    store(hn::Div(splat(Real{1}), hn::Sqrt(square)), rows.inv_std.data + at);
    if constexpr (sizeof(Real) == 4) {
      return hn::Not(hn::And(hn::Ge(square, splat(+least_trusted)), hn::Le(square, splat(+most_trusted))));
    } else {
      return hn::FirstN(Tag<Real>(), 0);
    }
  }

 private:
  Real terms_;
  Real weight_;
  Real epsilon_;
  bool centred_;
};

/// Whether the mask holds in one of its first `count` lanes.
template <class Real>
HWY_INLINE bool holds_within(hn::Mask<Tag<Real>> mask, int count) {
  if (count < lanes<Real>) mask = hn::And(mask, hn::FirstN(Tag<Real>(), count));
  return !hn::AllFalse(Tag<Real>(), mask);
}

/// The rows of `v` are the panel's from `first` on. A row that needs no second pass has a centre of 0 in it,
/// and so keeps its bits whatever its neighbours are.
template <class Real>
HWY_NOINLINE bool measure_from(int first, Per per, Extent extent, const Block<Real>& v, bool centred,
                               Real epsilon, PanelStatistics<Real>& rows) {
  const Folding<Real> folding(per, extent);
  const Measure<Real> measure(folding.terms(), centred, epsilon);
  Buffer<Real> copy;
  const auto values = folding.input(v, copy);
  const int count = folding.results();
  Real* const centres = rows.centre.data + first;
  Real* const sums = rows.shift.data + first;
  Real* const squares = rows.variance.data + first;
  if (centred) {
    folding.template fold<Squares>(Real{1}, {sums, squares}, values);
  } else {
    folding.template fold<SquaresAlone>(Real{1}, {squares}, values);
  }

  bool any_far = false;
  for (int i = 0; i < count; i += lanes<Real>) {
    auto centre = splat(Real{0});
    if (centred) {
      const auto far = measure.is_far(load(sums + i), load(squares + i));
      centre = hn::IfThenElseZero(far, measure.mean(load(sums + i)));
      any_far |= holds_within<Real>(far, count - i);
    }
    store(centre, centres + i);
  }
  if (any_far) folding.distances(values, centres, {sums, squares});

  bool any_doubtful = false;
  for (int i = 0; i < count; i += lanes<Real>) {
    const auto sum = centred ? load(sums + i) : splat(Real{0});
    const auto doubtful = measure.conclude(load(centres + i), sum, load(squares + i), rows, first + i);
    any_doubtful |= holds_within<Real>(doubtful, count - i);
  }
  return !any_doubtful;
}

template <class Real>
bool measure(Per per, Extent extent, const Block<Real>& v, bool centred, Real epsilon,
             PanelStatistics<Real>& rows) {
  return measure_from(0, per, extent, v, centred, epsilon, rows);
}

/// The sums of a row's distances from a centre, and of their squares.
template <class Real>
struct RowSums {
  Vector<Real> centre, sum, squares;
};

/// For one long row, whose sums stay in registers. Only the first lane of each is sure to be right.
template <class Real>
HWY_INLINE RowSums<Real> sum_row(const Measure<Real>& measure, const Real* values, int width, bool centred) {
  const Index last = width - lanes<Real>;
  const auto fresh = fresh_lanes<Real>(width);
  const auto input = VectorReader<Real>({values, 0}).line(0);
  auto centre = splat(Real{0});
  auto sum = centre;
  auto squares = centre;
  const auto total = [&](const auto& partial) EPIFUSE_SIMD_LAMBDA {
    sum = hn::SumOfLanes(Tag<Real>(), partial.totals[0][0]);
    squares = hn::SumOfLanes(Tag<Real>(), partial.totals[0][1]);
  };
  if (centred) {
    total(fold_line<Squares, chains, Real>(last, fresh, input));
  } else {
    const auto partial = fold_line<SquaresAlone, 2 * chains, Real>(last, fresh, input);
    squares = hn::SumOfLanes(Tag<Real>(), partial.totals[0][0]);
  }
  if (centred && holds_within<Real>(measure.is_far(sum, squares), 1)) {
    centre = splat(hn::GetLane(measure.mean(sum)));
    total(fold_line<Distances, chains, Real>(last, fresh, input,
                                             [centre](Index) EPIFUSE_SIMD_LAMBDA { return centre; }));
  }
  return {centre, sum, squares};
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
