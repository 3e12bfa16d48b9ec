// The norms' element-wise kernels, and the loops that take whole rows through a forward pass, a few at a
// time, so that a row is still in the first-level cache when it is read again. Highway includes this file
// once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_NORMS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_NORMS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_NORMS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_NORMS_INL_HPP
#endif

#include <epifuse/backends/cpu/moments-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

/// From here on, a row repays arithmetic of its own on its sums.
inline constexpr int least_lone_width = 384;

template <class V>
HWY_INLINE V projected(V value, V h, V inv_std, V average, V product) {
  return hn::Mul(inv_std, hn::NegMulAdd(h, product, hn::Sub(value, average)));
}

template <class V>
HWY_INLINE V standardized(V x, V centre, V inv_std) {
  return hn::Mul(hn::Sub(x, centre), inv_std);
}

struct Normalized {
  template <class V>
  HWY_INLINE V operator()(V x, V centre, V shift, V inv_std, V gamma, V beta) const {
    return hn::MulAdd(standardized(hn::Sub(x, centre), shift, inv_std), gamma, beta);
  }
};

template <class Real>
HWY_NOINLINE void normalize(Extent extent, const Block<Real>& v, const Normalization<Real>& terms,
                            const Sink<Real>& out) {
  with_reader(terms.centre, [&]<class Rows>(Rows centres) EPIFUSE_SIMD_LAMBDA {
    with_reader(terms.gamma, [&](auto gammas) EPIFUSE_SIMD_LAMBDA {
      with_reader(terms.beta, [&](auto betas) EPIFUSE_SIMD_LAMBDA {
        pour(extent, out, Normalized(), VectorReader<Real>(v), centres, Rows(terms.shift),
             Rows(terms.inv_std), gammas, betas);
      });
    });
  });
}

template <class Real>
HWY_NOINLINE void scale_rows(Extent extent, const Block<Real>& v, const Block<Real>& inv_std,
                             const Block<Real>& gamma, const Sink<Real>& out) {
  const ZeroReader<Real> zero;
  pour(extent, out, Normalized(), VectorReader<Real>(v), zero, zero, Reader<Real, true>(inv_std),
       VectorReader<Real>(gamma), zero);
}

template <class Real>
void project(Extent extent, const Block<Real>& v, const Projection<Real>& terms, const Sink<Real>& out) {
  with_reader(terms.inv_std, [&]<class Rows>(Rows inv_stds) EPIFUSE_SIMD_LAMBDA {
    pour(
        extent, out, [](auto... inputs) EPIFUSE_SIMD_LAMBDA { return projected(inputs...); },
        VectorReader<Real>(v), VectorReader<Real>(terms.h), inv_stds, Rows(terms.average),
        Rows(terms.product));
  });
}

template <class Real>
HWY_INLINE Block<Real> per_line(const Buffer<Real, max_panel_rows>& values, int first) {
  return {values.data + first, 1, true};
}

template <class Real>
void forward_rows(Extent extent, const ForwardRows<Real>& norm, PanelStatistics<Real>& rows,
                  const Sink<Real>& out) {
  const int width = extent.width;
  const auto repair = [&](int first, int count) {
    remeasure(Per::line, width, norm.v, norm.centred, norm.epsilon, first, first + count, rows);
  };
  // The usual rmsnorm has little enough arithmetic for the rest to show.
  const bool only_scales =
      !norm.centred && !norm.gamma.splat && norm.beta.splat && norm.beta.pitch == 0 && norm.beta.data[0] == 0;
  const auto write = [&](int first, int count) EPIFUSE_SIMD_LAMBDA {
    if (only_scales) {
      return scale_rows({count, width}, norm.v.from(first), per_line(rows.inv_std, first),
                        norm.gamma.from(first), out.from(first));
    }
    normalize({count, width}, norm.v.from(first),
              {per_line(rows.centre, first), per_line(rows.shift, first), per_line(rows.inv_std, first),
               norm.gamma.from(first), norm.beta.from(first)},
              out.from(first));
  };
  if (width < least_lone_width) {
    const int group = rows_in_flight<Real>(width, 1);
    for (int first = 0; first < extent.lines; first += group) {
      const int count = std::min(group, extent.lines - first);
      if (!measure_from(first, Per::line, {count, width}, norm.v.from(first), norm.centred, norm.epsilon,
                        rows)) {
        repair(first, count);
      }
      write(first, count);
    }
    return;
  }
  // Stores cannot pass a row's root and divisions, and loads can. So those come just before the next row is
  // read. Each row's statistics overrun the next few rows'.
  const Measure<Real> measure(width, norm.centred, norm.epsilon);
  for (int row = 0; row < extent.lines; ++row) {
    const RowSums<Real> sums = sum_row(measure, norm.v.from(row).data, width, norm.centred);
    if (row > 0) write(row - 1, 1);
    if (holds_within<Real>(measure.conclude(sums.centre, sums.sum, sums.squares, rows, row), 1))
      repair(row, 1);
  }
  write(extent.lines - 1, 1);
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
