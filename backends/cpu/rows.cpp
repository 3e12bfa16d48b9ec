#include <epifuse/backends/cpu/rows.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Calls `function` with the statistic as a constant, so that its loop has no branch.
template <class Function>
void with_statistic(const Step& step, const Function& function) {
  const auto call = [&]<Statistic Kind>() {
    if (static_cast<Statistic>(step.mode) == Kind) function(std::integral_constant<Statistic, Kind>{});
  };
  call.template operator()<Statistic::mean>();
  call.template operator()<Statistic::variance>();
  call.template operator()<Statistic::inv_std>();
  call.template operator()<Statistic::mean_square>();
}

template <class Real>
void set(PanelStatistics<Real>& rows, int row, const RowState<Real>& state) {
  rows.centre.data[row] = state.centre;
  rows.shift.data[row] = state.shift;
  rows.variance.data[row] = state.variance;
  rows.inv_std.data[row] = state.inv_std;
}

template <class Real>
bool is_trusted(Real variance, Real epsilon) {
  return variance + epsilon >= least_trusted && variance + epsilon <= most_trusted;
}

template <class Real>
Moments measure_in_double(Per per, int columns, const Block<Real>& v, bool centred, int row) {
  const Real* first = v.data + (per == Per::position ? row : row * v.pitch);
  const std::int64_t stride = per == Per::position ? v.pitch : 1;
  MomentSums sums = {.pivot = centred ? first[0] : 0};
  for (int column = 0; column < columns; ++column) sums.add(first[column * stride]);
  return sums.moments(centred);
}

}  // namespace

template <class Real>
void remeasure(Per per, int columns, const Block<Real>& v, bool centred, Real epsilon, int first, int last,
               PanelStatistics<Real>& rows) {
  for (int row = first; row < last; ++row) {
    if (is_trusted(rows.variance.data[row], epsilon)) continue;
    set(rows, row, RowState<Real>::from(measure_in_double(per, columns, v, centred, row), epsilon));
  }
}

template <class Real>
void Rows<Real>::reduce(Extent extent, const Block<Real>& v, const Block<Real>& h) {
  if (reduction_.code.op == Op::project) return average(extent, v, h);
  if (reduction_.code.op == Op::block_scale) return scale_blocks(extent, v);
  if (kernels_.measure(per_row(), extent, v, centred(), epsilon(), values_)) return;
  remeasure(per_row(), columns_of(extent), v, centred(), epsilon(), 0, panel_.rows, values_);
}

template <class Real>
void Rows<Real>::reduce_into(Partial& partial, Extent extent, const Block<Real>& v, const Block<Real>& h) {
  const int rows = panel_.rows;
  double means[partial_arrays * max_panel_rows];
  double* const seconds = means + rows;
  double* const origins = seconds + rows;
  if (reduction_.code.op == Op::project) {
    if (!schedule_.one_loop) average(extent, v, h);
    std::copy_n(means_.averages.data, rows, means);
    std::copy_n(means_.products.data, rows, seconds);
    std::fill_n(origins, rows, 0.0);
  } else {
    const bool trusted = kernels_.measure(per_row(), extent, v, centred(), epsilon(), values_);
    std::copy_n(values_.shift.data, rows, means);
    std::copy_n(values_.variance.data, rows, seconds);
    std::copy_n(values_.centre.data, rows, origins);
    for (int row = 0; !trusted && row < rows; ++row) {
      if (is_trusted(values_.variance.data[row], epsilon())) continue;
      const Moments moments = measure_in_double(per_row(), columns_of(extent), v, centred(), row);
      means[row] = 0;
      seconds[row] = moments.variance;
      origins[row] = moments.mean;
    }
  }
  merge_into(partial, {columns_of(extent), means});
}

template <class Real>
void Rows<Real>::merge_into(Partial& total, const Partial& part) const {
  const int rows = panel_.rows;
  const auto before = static_cast<double>(total.columns);
  const auto added = static_cast<double>(part.columns);
  double* __restrict mine = total.values;
  const double* __restrict theirs = part.values;
  total.columns += part.columns;
  if (before == 0 || added == 0) {
    if (before == 0) std::copy_n(theirs, partial_arrays * rows, mine);
  } else if (reduction_.code.op == Op::project) {
    for (int i = 0; i < 2 * rows; ++i) mine[i] = merge({before, mine[i], 0}, {added, theirs[i], 0}).mean;
  } else {
    for (int row = 0; row < rows; ++row) {
      const double mean = (theirs[2 * rows + row] - mine[2 * rows + row]) + theirs[row];
      const Moments both = merge({before, mine[row], mine[rows + row]}, {added, mean, theirs[rows + row]});
      mine[row] = both.mean;
      mine[rows + row] = both.variance;
    }
  }
}

template <class Real>
void Rows<Real>::conclude(const Partial& total) {
  const double* means = total.values;
  const double* seconds = means + panel_.rows;
  const double* origins = seconds + panel_.rows;
  if (reduction_.code.op == Op::project) {
    std::copy_n(means, panel_.rows, means_.averages.data);
    std::copy_n(seconds, panel_.rows, means_.products.data);
    return;
  }
  const double added = epsilon();
  for (int row = 0; row < panel_.rows; ++row) {
    const double mean = origins[row] + means[row];
    auto state = RowState<Real>::from({static_cast<double>(total.columns), mean, seconds[row]}, added);
    state.shift += static_cast<Real>(means[row] - (mean - origins[row]));
    set(values_, row, state);
  }
}

template <class Real>
void Rows<Real>::average(Extent extent, const Block<Real>& v, const Block<Real>& h) {
  kernels_.sum(per_row(), extent, v, &h, 1 / static_cast<Real>(columns_of(extent)), means_.averages.data,
               means_.products.data);
  if (!centred()) std::fill_n(means_.averages.data, panel_.rows, Real{0});
}

template <class Real>
void Rows<Real>::average(Extent extent, const BackwardRows<Real>& norm) {
  kernels_.average_gradients(per_row(), extent, norm, values_, means_);
  if (!centred()) std::fill_n(means_.averages.data, panel_.rows, Real{0});
}

template <class Real>
void Rows<Real>::scale_blocks(Extent extent, const Block<Real>& v) {
  Real* const codes = means_.averages.data;
  kernels_.largest(per_row(), extent, v, codes);
  const auto limit = reduction_.parameters[0].get<Real>();
  for (int row = 0; row < panel_.rows; ++row) {
    const BlockScale<Real> scale(codes[row], limit);
    codes[row] = scale.code;
    values_.inv_std.data[row] = scale.reciprocal;
  }
  write(DataType::u8, reduction_.operand, codes);
}

template <class Real>
RowState<Real> Rows<Real>::state(int row) const {
  return {values_.centre.data[row], values_.shift.data[row], values_.variance.data[row],
          values_.inv_std.data[row]};
}

template <class Real>
void Rows<Real>::load(const Step& step) {
  Buffer<Real, max_panel_rows> given;
  transfer_.read(step.code.type, step.operand, schedule_.tile(panel_, 0, 1), given.data);
  const int rows = panel_.rows;
  if (!has_mean_) std::fill_n(values_.centre.data, rows, Real{0});
  has_mean_ = true;
  const auto added = step.parameters[0].get<Real>();
  with_statistic(step, [&](auto kind) {
    for (int row = 0; row < rows; ++row) {
      RowState<Real> known = {.centre = values_.centre.data[row]};
      known.set(kind, given.data[row], added);
      set(values_, row, known);
    }
  });
}

template <class Real>
void Rows<Real>::store(const Step& step) const {
  Buffer<Real, max_panel_rows> found;
  with_statistic(step, [&](auto kind) {
    for (int row = 0; row < panel_.rows; ++row) found.data[row] = state(row).get(kind);
  });
  write(step.code.type, step.operand, found.data);
}

template <class Real>
void Rows<Real>::write(DataType type, const Operand& operand, const Real* values) const {
  const Tile tile = schedule_.tile(panel_, 0, 1);
  transfer_.write(type, operand, tile, {values, tile.extent.width});
}

template <class Real>
Block<Real> Rows<Real>::block(const Real* values, Extent extent, int slot) {
  const Block<Real> compact = schedule_.across ? Block<Real>{values, 0} : Block<Real>{values, 1, true};
  if (extent.lines == 1 || extent.width >= kernels_.lanes) return compact;
  kernels_.expand(extent, compact, expanded_[slot].data);
  return {expanded_[slot].data, extent.width};
}

template <class Real>
Normalization<Real> Rows<Real>::normalization(Extent extent) {
  static constexpr Real one = 1;
  static constexpr Real zero = 0;
  return {block(values_.centre.data, extent, 1),
          block(values_.shift.data, extent, 2),
          inv_std(extent),
          {&one, 0, true},
          {&zero, 0, true}};
}

template <class Real>
Projection<Real> Rows<Real>::projection(const Block<Real>& h, Extent extent) {
  return {h, inv_std(extent), block(means_.averages.data, extent, 1), block(means_.products.data, extent, 2)};
}

template void remeasure(Per, int, const Block<float>&, bool, float, int, int, PanelStatistics<float>&);
template void remeasure(Per, int, const Block<double>&, bool, double, int, int, PanelStatistics<double>&);
template class Rows<float>;
template class Rows<double>;

}  // namespace epifuse::detail::cpu
