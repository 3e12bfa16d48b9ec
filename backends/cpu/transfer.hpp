// Moves a tile between an operand's memory, of any type and layout, and arithmetic values.
#pragma once

#include <epifuse/backends/cpu/schedule.hpp>

namespace epifuse::detail::cpu {

/// A rectangle of an operand's elements with constant strides.
struct Patch {
  std::int64_t offset;
  std::int64_t stride;
  std::int64_t pitch;
  Extent extent;
};

template <class Real>
class Transfer {
 public:
  Transfer(const Geometry& geometry, const Kernels<Real>& kernels)
      : geometry_(geometry),
        kernels_(kernels),
        row_lines_(geometry.orientation == Orientation::along ? geometry.depth : 1) {}

  /// Finds the tile in the operand. Returns false if that takes more than one patch.
  bool locate(const Operand& operand, const Tile& tile, Patch& patch) const {
    const std::int64_t stride = operand.inner_stride;
    patch = {tile.position * stride, stride, operand.outer_stride * row_lines_, tile.extent};
    if (row_lines_ > 1 && (operand.nested || operand.outer_stride != geometry_.inner * stride)) return false;
    if (!operand.nested) {
      patch.offset += tile.line * patch.pitch;
      return true;
    }
    patch.offset += operand.line_offset(geometry_, tile.line);
    return tile.extent.lines <= lines_in_step(operand, tile.line);
  }

  /// The outputs of `read` and `draw` are Buffers, and are left with no gaps between lines.
  void read(DataType type, const Operand& operand, const Tile& tile, Real* out) const;
  void read(DataType type, const void* data, Patch patch, Real* out) const;

  /// Writes 1 for each element that a dropout step keeps, and 0 for the others.
  void draw(const Step& step, std::uint32_t least_kept, const Tile& tile, Real* out) const;

  void write(DataType type, const Operand& operand, const Tile& tile, Lines<const Real> in,
             bool stream = false) const;

 private:
  /// How many lines from this one on are `outer_stride` apart.
  std::int64_t lines_in_step(const Operand& operand, std::int64_t line) const {
    if (!operand.nested) return geometry_.outer;
    return geometry_.outer_extents[0] - line % geometry_.outer_extents[0];
  }

  template <class Function>
  void for_each_patch(const Operand& operand, const Tile& tile, std::int64_t pitch,
                      const Function& function) const;
  void write(DataType type, void* data, Patch patch, Lines<const Real> in, bool stream) const;
  void draw(Draw request, Patch patch, Real* out) const;
  void draw_lines(Draw request, Extent extent, Real* out) const;

  const Geometry& geometry_;
  const Kernels<Real>& kernels_;
  /// The Program's lines in one line of a Tile.
  std::int64_t row_lines_;
};

}  // namespace epifuse::detail::cpu
