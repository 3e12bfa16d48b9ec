#include <epifuse/backends/cpu/transfer.hpp>

#include <cstring>

namespace epifuse::detail::cpu {
namespace {

/// Shorter runs of memory are better moved element by element, and converted together.
constexpr int least_run = 8;

/// Makes one line of a patch if it can be, and if its values, which are `pitch` apart, have no gaps.
void join_lines(Patch& patch, std::int64_t pitch) {
  if (pitch != patch.extent.width) return;
  if (patch.extent.width == 1) patch.stride = patch.pitch;
  if (patch.pitch == patch.extent.width * patch.stride) patch.extent = {1, patch.extent.size()};
}

bool has_runs(const Patch& patch) {
  return patch.stride == 1 && (patch.extent.lines == 1 || patch.extent.width >= least_run);
}

bool is_transposed(const Patch& patch) { return patch.pitch == 1 && patch.extent.lines > 1; }

Extent turned(Extent extent) { return {extent.width, extent.lines}; }

/// Strides between positions and between lines.
struct Steps {
  std::int64_t stride;
  std::int64_t pitch;
};

template <int Size>
void copy_elements(Extent extent, const char* in, Steps from, char* out, Steps to) {
  // The longer side goes into the inner loop.
  if (extent.width < extent.lines) {
    extent = turned(extent);
    from = {from.pitch, from.stride};
    to = {to.pitch, to.stride};
  }
  for (std::int64_t line = 0; line < extent.lines; ++line) {
    for (std::int64_t i = 0; i < extent.width; ++i) {
      std::memcpy(out + (line * to.pitch + i * to.stride) * Size,
                  in + (line * from.pitch + i * from.stride) * Size, Size);
    }
  }
}

void copy_elements(DataType type, Extent extent, const void* in, Steps from, void* out, Steps to) {
  visit(type, [&]<class T>(T) {
    copy_elements<sizeof(T)>(extent, static_cast<const char*>(in), from, static_cast<char*>(out), to);
  });
}

}  // namespace

/// Calls `function(patch, at, pitch)` in order, where `at` and `pitch` say where the patch is among the
/// tile's values.
template <class Real>
template <class Function>
void Transfer<Real>::for_each_patch(const Operand& operand, const Tile& tile, std::int64_t pitch,
                                    const Function& function) const {
  if (Patch patch; locate(operand, tile, patch)) return function(patch, 0, pitch);
  const auto rectangle = [&](const Tile& piece, std::int64_t at, std::int64_t piece_pitch) {
    for (int done = 0; done < piece.extent.lines;) {
      const std::int64_t line = piece.line + done;
      const auto lines =
          static_cast<int>(std::min<std::int64_t>(piece.extent.lines - done, lines_in_step(operand, line)));
      const std::int64_t offset =
          operand.line_offset(geometry_, line) + piece.position * operand.inner_stride;
      function(Patch{offset, operand.inner_stride, operand.outer_stride, {lines, piece.extent.width}},
               at + done * piece_pitch, piece_pitch);
      done += lines;
    }
  };
  if (row_lines_ == 1) return rectangle(tile, 0, pitch);
  const std::int64_t inner = geometry_.inner;
  for (int row = 0; row < tile.extent.lines; ++row) {
    // The rest of a line, whole lines, and the start of another.
    for (int done = 0; done < tile.extent.width;) {
      const std::int64_t column = tile.position + done;
      const std::int64_t position = column % inner;
      const int rest = tile.extent.width - done;
      const auto width = static_cast<int>(std::min<std::int64_t>(rest, inner - position));
      const Extent extent = {width == inner ? rest / width : 1, width};
      rectangle({(tile.line + row) * row_lines_ + column / inner, position, extent}, row * pitch + done,
                width);
      done += extent.size();
    }
  }
}

template <class Real>
void Transfer<Real>::read(DataType type, const Operand& operand, const Tile& tile, Real* out) const {
  for_each_patch(operand, tile, tile.extent.width, [&](const Patch& patch, std::int64_t at, std::int64_t) {
    read(type, operand.data, patch, out + at);
  });
}

template <class Real>
void Transfer<Real>::read(DataType type, const void* data, Patch patch, Real* out) const {
  join_lines(patch, patch.extent.width);
  const Extent extent = patch.extent;
  const void* first = static_cast<const char*>(data) + patch.offset * size_of(type);
  const Lines<Real> values = {out, extent.width};
  const bool native = type == data_type_of<Real>;
  if (has_runs(patch) || extent.size() == 1)
    return kernels_.widen(type, extent, {first, patch.pitch}, values);
  Buffer<Real> staged;
  if (patch.stride == 0) {
    read(type, data, {patch.offset, patch.pitch, 0, {1, extent.lines}}, staged.data);
    kernels_.expand(extent, {staged.data, 1, true}, out);
  } else if (patch.pitch == 0 && extent.lines > 1) {
    read(type, data, {patch.offset, patch.stride, 0, {1, extent.width}}, staged.data);
    kernels_.expand(extent, {staged.data, 0}, out);
  } else if (is_transposed(patch) && native) {
    kernels_.transpose(turned(extent), {static_cast<const Real*>(first), patch.stride}, values);
  } else if (is_transposed(patch) && patch.stride != 1) {
    read(type, data, {patch.offset, 1, patch.stride, turned(extent)}, staged.data);
    kernels_.transpose(turned(extent), {staged.data, extent.lines}, values);
  } else {
    copy_elements(type, extent, first, {patch.stride, patch.pitch}, native ? out : staged.data,
                  {1, extent.width});
    if (!native) kernels_.widen(type, extent, {staged.data, extent.width}, values);
  }
}

template <class Real>
void Transfer<Real>::write(DataType type, const Operand& operand, const Tile& tile, Lines<const Real> in,
                           bool stream) const {
  for_each_patch(operand, tile, in.pitch, [&](const Patch& patch, std::int64_t at, std::int64_t pitch) {
    write(type, operand.data, patch, {in.data + at, pitch}, stream);
  });
}

template <class Real>
void Transfer<Real>::write(DataType type, void* data, Patch patch, Lines<const Real> in, bool stream) const {
  constexpr int least_streamed_bytes = 256;
  join_lines(patch, in.pitch);
  const Extent extent = patch.extent;
  const int size = size_of(type);
  char* first = static_cast<char*>(data) + patch.offset * size;
  const bool native = type == data_type_of<Real>;
  stream = stream && patch.stride == 1 && extent.width * size >= least_streamed_bytes;
  if (has_runs(patch) && !stream) return kernels_.narrow(type, extent, in, {first, patch.pitch});
  Buffer<Real> staged;
  if (is_transposed(patch)) {
    if (native) return kernels_.transpose(extent, in, {reinterpret_cast<Real*>(first), patch.stride});
    kernels_.transpose(extent, in, {staged.data, extent.lines});
    return write(type, data, {patch.offset, 1, patch.stride, turned(extent)}, {staged.data, extent.lines},
                 false);
  }
  if (!native) {
    kernels_.narrow(type, extent, in, {staged.data, extent.width});
    in = {staged.data, extent.width};
  }
  if (!stream) return copy_elements(type, extent, in.data, {1, in.pitch}, first, {patch.stride, patch.pitch});
  for (std::int64_t line = 0; line < extent.lines; ++line) {
    kernels_.stream(reinterpret_cast<const char*>(in.data) + line * in.pitch * size,
                    first + line * patch.pitch * size, static_cast<std::size_t>(extent.width) * size);
  }
}

template <class Real>
void Transfer<Real>::draw(const Step& step, std::uint32_t least_kept, const Tile& tile, Real* out) const {
  Draw request = {};
  request.variant = static_cast<DropoutVariant>(step.mode);
  request.least_kept = least_kept;
  request.seed = static_cast<std::uint64_t>(step.parameters[1].get<std::int64_t>());
  request.offset = static_cast<std::uint64_t>(step.parameters[2].get<std::int64_t>());
  request.first = static_cast<std::uint64_t>(step.operand.first_index);
  for_each_patch(step.operand, tile, tile.extent.width,
                 [&](const Patch& patch, std::int64_t at, std::int64_t) { draw(request, patch, out + at); });
}

/// Draws along the side on which the indices are consecutive, so that all four words of a call are used.
template <class Real>
void Transfer<Real>::draw(Draw request, Patch patch, Real* out) const {
  join_lines(patch, patch.extent.width);
  const Extent extent = patch.extent;
  request.first += static_cast<std::uint64_t>(patch.offset);
  request.pitch = static_cast<std::uint64_t>(patch.stride == 1 ? patch.pitch : patch.stride);
  if (patch.stride == 1) return draw_lines(request, extent, out);
  if (is_transposed(patch)) {
    Buffer<Real> staged;
    draw_lines(request, patch.stride == extent.lines ? Extent{1, extent.size()} : turned(extent),
               staged.data);
    return kernels_.transpose(turned(extent), {staged.data, extent.lines}, {out, extent.width});
  }
  for (int line = 0; line < extent.lines; ++line, out += extent.width) {
    draw_lines(request, {extent.width, 1}, out);
    request.first += static_cast<std::uint64_t>(patch.pitch);
  }
}

/// Line r has consecutive indices from `request.first + r * request.pitch`.
template <class Real>
void Transfer<Real>::draw_lines(Draw request, Extent extent, Real* out) const {
  const bool in_phase = extent.lines == 1 || request.pitch % 4 == 0;
  const int skipped = in_phase ? static_cast<int>(request.first % 4) : 3;
  request.groups = (skipped + extent.width + 3) / 4;
  const int drawn = 4 * request.groups;
  const int batch = extent.lines == 1 ? 1 : max_draw_groups / request.groups;
  Buffer<float, max_draw_flags> flags;
  for (int done = 0; done < extent.lines; done += batch) {
    request.runs = std::min(batch, extent.lines - done);
    kernels_.draw(request, flags.data);
    // Lines four apart start at the same place in a group.
    const int phases = in_phase ? 1 : std::min(4, request.runs);
    for (int phase = 0; phase < phases; ++phase) {
      const float* first = flags.data + phase * drawn + (request.first + phase * request.pitch) % 4;
      kernels_.widen(DataType::f32, {(request.runs - phase + phases - 1) / phases, extent.width},
                     {first, phases * drawn}, {out + (done + phase) * extent.width, phases * extent.width});
    }
    request.first += request.runs * request.pitch;
  }
}

template class Transfer<float>;
template class Transfer<double>;

}  // namespace epifuse::detail::cpu
