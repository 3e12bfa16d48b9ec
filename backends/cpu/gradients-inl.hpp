// The loops of a norm's backward pass that work from x and v where they are. They standardise x each time
// that they read it, which is cheaper than keeping h. Highway includes this file once per target, hence the
// toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_GRADIENTS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_GRADIENTS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_GRADIENTS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_GRADIENTS_INL_HPP
#endif

#include <epifuse/backends/cpu/norms-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

/// v times gamma, and h.
template <class Real>
struct Gradient {
  Vector<Real> value, h;
};

struct GradientSums : Adding<2> {
  template <class V, class Keep, class Real>
  static HWY_INLINE void add(V (&totals)[2], const Keep& keep, Gradient<Real> gradient) {
    SumAndProduct::add(totals, keep, gradient.value, gradient.h);
  }
};

/// Reads one value a row, for a tile's lines from `first` on.
template <Per per, class Real>
HWY_INLINE auto row_reader(const Real* values, int first = 0) {
  if constexpr (per == Per::line) {
    return Reader<Real, true>({values + first, 1});
  } else {
    return VectorReader<Real>({values, 0});
  }
}

/// Reads Gradients from line `first` on. With `Sums`, it also adds to the sums of each position, where a last
/// vector that overlaps the one before it has the next whole vector's place.
template <class Real, Per per, class Gammas, bool Sums = false>
struct GradientReader {
  static constexpr int inputs = 2;

  VectorReader<Real> v, x;
  Gammas gammas;
  Reader<Real, per == Per::line> centres, inv_stds;
  Real* sums;
  Real* products;

  HWY_INLINE GradientReader(const BackwardRows<Real>& norm, const PanelStatistics<Real>& rows, int first)
      : v(norm.v.from(first)),
        x(norm.x.from(first)),
        gammas(norm.gamma.from(first)),
        centres(row_reader<per>(rows.centre.data, first)),
        inv_stds(row_reader<per>(rows.inv_std.data, first)),
        sums(norm.sums),
        products(norm.products) {}

  HWY_INLINE bool joins(Index /*width*/) const { return false; }

  HWY_INLINE void prefetch(Index index, Index position) const {
    v.prefetch(index, position);
    x.prefetch(index, position);
  }

  HWY_INLINE auto line(Index index) const {
    [[maybe_unused]] Real* const totals = sums;
    [[maybe_unused]] Real* const weighted = products;
    return [=, values = v.line(index), xs = x.line(index), gamma = gammas.line(index),
            centre = centres.line(index), inv_std = inv_stds.line(index)](Index i) EPIFUSE_SIMD_LAMBDA {
      const auto value = values(i);
      const Gradient<Real> gradient = {hn::Mul(value, gamma(i)), standardized(xs(i), centre(i), inv_std(i))};
      if constexpr (Sums) {
        const Index place = (i + lanes<Real> - 1) & -lanes<Real>;
        store(hn::Add(load(totals + place), value), totals + place);
        store(hn::MulAdd(value, gradient.h, load(weighted + place)), weighted + place);
      }
      return gradient;
    };
  }
};

template <class Real, class Gradients, class Rows>
HWY_INLINE void pour_projection(Extent extent, const Sink<Real>& out, const Gradients& gradients,
                                Rows averages, Rows products) {
  pour(
      extent, out,
      [](Gradient<Real> gradient, auto... terms)
          EPIFUSE_SIMD_LAMBDA { return projected(gradient.value, gradient.h, terms...); },
      gradients, gradients.inv_stds, averages, products);
}

/// For rows along the lines. Without `given` means, the lines are whole rows.
template <class Real>
HWY_NOINLINE void project_along(Extent extent, const BackwardRows<Real>& norm,
                                const PanelStatistics<Real>& rows, const PanelMeans<Real>* given,
                                const Sink<Real>& out) {
  using Splats = Reader<Real, true>;
  const int width = extent.width;
  for (Real* totals : {norm.sums, norm.products}) {
    for (int i = 0; i < width; i += lanes<Real>) store(splat(Real{0}), totals + i);
  }
  const int group = rows_in_flight<Real>(width, 2);
  const Real weight = 1 / static_cast<Real>(width);
  PanelMeans<Real> found;
  const PanelMeans<Real>& means = given != nullptr ? *given : found;
  static constexpr Real zero = 0;
  with_reader(norm.gamma, [&]<class Gammas>(Gammas) EPIFUSE_SIMD_LAMBDA {
    for (int first = 0; first < extent.lines; first += group) {
      const Extent piece = {std::min(group, extent.lines - first), width};
      fold_per_line<GradientSums>(piece, weight, {found.averages.data, found.products.data},
                                  GradientReader<Real, Per::line, Gammas, true>(norm, rows, first));
      const int at = given != nullptr ? first : 0;
      pour_projection(piece, out.from(first), GradientReader<Real, Per::line, Gammas>(norm, rows, first),
                      Splats(norm.centred ? per_line(means.averages, at) : Block<Real>{&zero, 0, true}),
                      Splats(per_line(means.products, at)));
    }
  });
  for (Real* totals : {norm.sums, norm.products}) {
    store(load(totals + ((width - 1) & -lanes<Real>)), totals + width - lanes<Real>);
  }
}

/// Where rows lie across the lines, gamma is splat.
template <class Real>
using AcrossReader = GradientReader<Real, Per::position, Reader<Real, true>>;

template <class Real>
HWY_INLINE void project_across(Extent extent, const BackwardRows<Real>& norm,
                               const PanelStatistics<Real>& rows, const PanelMeans<Real>& means,
                               const Sink<Real>& out) {
  static constexpr Real one = 1;
  BackwardRows<Real> unscaled = norm;
  unscaled.gamma = {&one, 0, true};
  const int group = rows_in_flight<Real>(extent.width, 2);
  for (int first = 0; first < extent.lines; first += group) {
    const Extent piece = {std::min(group, extent.lines - first), extent.width};
    fold_per_line<GradientSums>(piece, one, {norm.sums + first, norm.products + first},
                                AcrossReader<Real>(unscaled, rows, first));
    pour_projection(piece, out.from(first), AcrossReader<Real>(norm, rows, first),
                    row_reader<Per::position>(means.averages.data),
                    row_reader<Per::position>(means.products.data));
  }
}

template <class Real>
void backward_rows(Extent extent, const BackwardRows<Real>& norm, const PanelStatistics<Real>& rows,
                   const Sink<Real>& out) {
  project_along<Real>(extent, norm, rows, nullptr, out);
}

template <class Real>
void average_gradients(Per per, Extent extent, const BackwardRows<Real>& norm,
                       const PanelStatistics<Real>& rows, PanelMeans<Real>& means) {
  Real* const results[] = {means.averages.data, means.products.data};
  if (per == Per::position) {
    return fold_per_position<GradientSums>(extent, 1 / static_cast<Real>(extent.lines), results,
                                           AcrossReader<Real>(norm, rows, 0));
  }
  with_reader(norm.gamma, [&]<class Gammas>(Gammas) EPIFUSE_SIMD_LAMBDA {
    fold_per_line<GradientSums>(extent, 1 / static_cast<Real>(extent.width), results,
                                GradientReader<Real, Per::line, Gammas>(norm, rows, 0));
  });
}

template <class Real>
void project_gradients(Per per, Extent extent, const BackwardRows<Real>& norm,
                       const PanelStatistics<Real>& rows, const PanelMeans<Real>& means,
                       const Sink<Real>& out) {
  if (per == Per::line) return project_along(extent, norm, rows, &means, out);
  project_across(extent, norm, rows, means, out);
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
