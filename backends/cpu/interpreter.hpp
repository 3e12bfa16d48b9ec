// Runs a Program's steps, one after another, over one tile.
#pragma once

#include <epifuse/backends/cpu/operands.hpp>
#include <epifuse/backends/cpu/rows.hpp>

namespace epifuse::detail::cpu {

/// A tile on its way through the steps.
template <class Real>
struct Frame {
  Tile tile;
  /// The tile's first column.
  std::int64_t column;
  /// Buffers for v and h.
  Real* values;
  Real* standardized;
  /// v: in `values`, or still in a tensor.
  Block<Real> v = {};

  Block<Real> h() const { return {standardized, tile.extent.width}; }

  void move_to_buffer(const Kernels<Real>& kernels) {
    if (v.data == values) return;
    kernels.widen(data_type_of<Real>, tile.extent, {v.data, v.pitch}, {values, tile.extent.width});
    v = {values, tile.extent.width};
  }
};

struct Pass {
  /// False for the first of two passes that both start from the source.
  bool writes;
  /// The panel's given statistics have yet to be read.
  bool opens_panel;
  /// This part's column sums.
  double* sums;
};

template <class Real>
class Interpreter {
 public:
  Interpreter(const Program& program, const Schedule& schedule, const Kernels<Real>& kernels,
              const Transfer<Real>& transfer, Rows<Real>& rows)
      : program_(program),
        schedule_(schedule),
        kernels_(kernels),
        transfer_(transfer),
        rows_(rows),
        operands_(program, schedule, kernels, transfer) {}

  /// Runs steps [first, last). Unless the tile has whole rows, the step that reduces a row only applies
  /// what `Rows` has found.
  void run(int first, int last, Frame<Real>& frame, const Pass& pass);

 private:
  const Step& step() const { return program_.step_array[next_ - 1]; }
  const Step* take_next(Op op);

  void run_step();

  /// Each takes the run that starts at the current step, or returns false if there is none.
  bool run_elements();
  bool run_forward_rows();
  bool run_backward_rows();

  void assign();
  void multiply();
  void drop();
  void store();
  void sum_columns();
  void normalize();
  void standardize();
  void project();
  void scale_blocks();

  Block<Real> side(const Step& step, Real* buffer);
  Block<Real> side_or(const Step* step, int identity, Real* buffer);
  double* totals_of(const Step& sum) const;
  bool has_rows_on_lines() const;
  bool streams(const Step& store) const;
  Lines<Real> output(bool can_stream = false);
  Sink<Real> sink();

  const Program& program_;
  const Schedule& schedule_;
  const Kernels<Real>& kernels_;
  const Transfer<Real>& transfer_;
  Rows<Real>& rows_;
  Operands<Real> operands_;

  Frame<Real>* frame_ = nullptr;
  Pass pass_ = {};
  Extent extent_ = {};
  /// v as the current step found it.
  Block<Real> v_ = {};
  int next_ = 0;
  int last_ = 0;

  Buffer<Real> sides_[4];
};

}  // namespace epifuse::detail::cpu
