// Cuts a call whose source is a product into panels: boxes of whole rows whose accumulators fit a buffer.
// Each panel is a Product that fills the buffer, and an ordinary Program that reads it.
//
// Column sums over several panels go to partial rows, one for each part: a run of panels that are taken in
// order. A last small call adds those up.
#pragma once

#include <epifuse/core/plan.hpp>
#include <epifuse/core/product.hpp>

namespace epifuse::detail {

class Panels {
 public:
  /// A panel has at most `most_elements`, unless one row has more. It reads all of its columns of b, so
  /// rather than have fewer rows than `ample_rows` it has fewer columns, where no step needs whole rows.
  Panels(const Call& call, const Outline& outline, const Program& whole, std::int64_t most_elements,
         std::int64_t ample_rows, std::int64_t most_parts = 1);

  std::int64_t count() const { return counts_.size(); }
  std::int64_t panels_per_part() const { return per_part_; }
  std::int64_t parts() const { return (count() + per_part_ - 1) / per_part_; }

  /// Of the largest panel, which is the first.
  std::int64_t accumulator_bytes() const { return box_.size() * size_of(outline_.source.type); }
  /// Of all partial rows.
  std::int64_t sum_bytes() const { return partial_sums() * parts() * row_bytes(); }
  /// How many column sums need `describe_sum`.
  int partial_sums() const { return count() > 1 ? whole_.column_sums : 0; }
  /// The scratch of that call. Adding up one partial row takes at most one more, in f64, and one for the
  /// kernel's alignment.
  std::int64_t finishing_bytes() const { return partial_sums() > 0 ? 2 * sum_bytes() + 256 : 0; }

  /// The product's c is dense, and is row-major or column-major as the destination is.
  Product plan(std::int64_t index, void* accumulators, void* sums, Program& program) const;

  /// The call that finishes column sum `number`, once all panels have run.
  void describe_sum(int number, void* sums, Call& finish) const;

 private:
  DataType real_type() const { return whole_.wide ? DataType::f64 : DataType::f32; }
  std::int64_t row_bytes() const { return whole_.geometry.columns() * size_of(real_type()); }

  const Call& call_;
  const Outline& outline_;
  const Program& whole_;
  Shape box_;
  /// Panels on each axis.
  Shape counts_;
  std::int64_t per_part_;
  bool column_major_;
};

}  // namespace epifuse::detail
