// What is known of the rows of one panel, and how it is found.
#pragma once

#include <epifuse/backends/cpu/transfer.hpp>
#include <epifuse/core/statistics.hpp>

namespace epifuse::detail::cpu {

/// The reduction of some columns of a panel, as three arrays with one value a row: the mean of v, less an
/// origin; its variance, or in a backward pass the mean of v h; and the origin. That is near the mean, so
/// that merging rounds only what is small.
struct Partial {
  std::int64_t columns;
  double* values;
};

template <class Real>
class Rows {
 public:
  Rows(const Program& program, const Schedule& schedule, const Kernels<Real>& kernels,
       const Transfer<Real>& transfer)
      : schedule_(schedule),
        kernels_(kernels),
        transfer_(transfer),
        reduction_(program.step_array[std::max(program.reduction, 0)]) {}

  void open(const Panel& panel) {
    panel_ = panel;
    has_mean_ = false;
  }

  /// Reduces rows that are whole in one tile.
  void reduce(Extent extent, const Block<Real>& v, const Block<Real>& h);

  /// Longer rows are reduced tile by tile, then chunk by chunk, and concluded.
  void reduce_into(Partial& partial, Extent extent, const Block<Real>& v, const Block<Real>& h);
  void merge_into(Partial& total, const Partial& part) const;
  void conclude(const Partial& total);

  /// The two passes of a backward pass that is one loop. `reduce_into` takes the means that the first found.
  void average(Extent extent, const BackwardRows<Real>& norm);
  void project(Extent extent, const BackwardRows<Real>& norm, const Sink<Real>& out) const {
    kernels_.project_gradients(per_row(), extent, norm, values_, means_, out);
  }

  bool centred() const { return static_cast<RowMode>(reduction_.mode) == RowMode::centred; }
  Real epsilon() const { return reduction_.parameters[0].get<Real>(); }
  PanelStatistics<Real>& statistics() { return values_; }

  void load(const Step& step);
  void store(const Step& step) const;

  /// The operands of the kernels, for a tile of this panel. Each call replaces the last one's.
  Normalization<Real> normalization(Extent extent);
  Projection<Real> projection(const Block<Real>& h, Extent extent);
  /// After an mx reduction, the reciprocal of the scale.
  Block<Real> inv_std(Extent extent) { return block(values_.inv_std.data, extent, 0); }

 private:
  Per per_row() const { return schedule_.across ? Per::position : Per::line; }
  int columns_of(Extent extent) const { return schedule_.across ? extent.lines : extent.width; }

  void average(Extent extent, const Block<Real>& v, const Block<Real>& h);
  void scale_blocks(Extent extent, const Block<Real>& v);
  RowState<Real> state(int row) const;
  void write(DataType type, const Operand& operand, const Real* values) const;
  Block<Real> block(const Real* values, Extent extent, int slot);

  const Schedule& schedule_;
  const Kernels<Real>& kernels_;
  const Transfer<Real>& transfer_;
  const Step& reduction_;
  Panel panel_ = {};
  bool has_mean_ = false;
  PanelStatistics<Real> values_;
  PanelMeans<Real> means_;
  /// Per-row values, one for each element of a tile whose lines are narrower than a vector.
  Buffer<Real> expanded_[3];
};

}  // namespace epifuse::detail::cpu
