// The second half of a column sum. A row kernel leaves `slots` partial rows of each sum in scratch, laid out
// as [slot][sum][column]; adding them in a fixed order needs no atomics.
#pragma once

#include <epifuse/core/tile/descriptor.hpp>
#include <epifuse/core/tile/pack.hpp>

namespace epifuse::detail {

/// The scratch that partial rows, and apart from them partial statistics, may take.
inline constexpr std::int64_t scratch_budget = std::int64_t{16} << 20;

struct ColumnSums {
  /// Outputs a launch; a layernorm's backward pass with a bias gradient has three.
  static constexpr int batch = 4;

  struct Output {
    char* data;
    std::int64_t inner_stride;
    Word outer_strides[max_axes - 1];
    DataType type;
    bool add;
  };

  Lines lines;
  bool across;
  bool wide;
  int count;
  std::int64_t columns;
  std::int64_t slots;
  /// The elements between one slot and the next.
  std::int64_t pitch;
  const char* partials;
  Output outputs[batch];

  /// For the program's column sums from number `first` on.
  static ColumnSums of(const Program& program, int first, std::int64_t slots, const void* partials);

  /// For `slots` dense rows of `type`, f32 or f64, that add up to one more at `output`.
  static ColumnSums dense(const void* partials, std::int64_t slots, std::int64_t columns, DataType type,
                          char* output);
  /// The most partial rows that fit the budget; at least one.
  static std::int64_t most_slots(const Program& program);
  static std::int64_t slot_bytes(const Program& program);

  /// `index` counts the columns of all outputs, one output after another.
  EPIFUSE_FUNCTION double partial(std::int64_t slot, std::int64_t index) const {
    const std::int64_t at = slot * pitch + index;
    return wide ? reinterpret_cast<const double*>(partials)[at]
                : reinterpret_cast<const float*>(partials)[at];
  }

  EPIFUSE_FUNCTION void finish(std::int64_t index, double total) const {
    const Output& output = outputs[index / columns];
    const std::int64_t column = index % columns;
    const std::int64_t offset = across ? lines.nested_offset(column, output.outer_strides)
                                       : lines.nested_offset(column / lines.inner, output.outer_strides) +
                                             column % lines.inner * output.inner_stride;
    if (output.add) total += read_value(output.type, output.data, offset);
    write_value(output.type, output.data, offset, total);
  }
};

}  // namespace epifuse::detail
