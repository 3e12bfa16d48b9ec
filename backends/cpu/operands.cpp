#include <epifuse/backends/cpu/operands.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Narrower per-position operands are repeated for each line of a tile, so that one loop covers all of it.
constexpr int least_unrepeated_width = 128;

}  // namespace

template <class Real>
Block<Real> Operands<Real>::side(const Step& step, Real* buffer) {
  if (Block<Real> block; step.code.input == Input::tensor && find_prepared(step, block)) return block;
  const bool plain = step.code.transform == Transform::none;
  const Block<Real> w = input(step, buffer, plain);
  if (plain) return w;
  transform(step, tile_->extent, w, {buffer, tile_->extent.width});
  return {buffer, tile_->extent.width};
}

template <class Real>
Block<Real> Operands<Real>::input(const Step& step, Real* buffer, bool may_splat) const {
  if (step.code.input == Input::constant) {
    buffer[0] = step.parameters[0].get<Real>();
    if (may_splat) return {buffer, 0, true};
    kernels_.expand({1, tile_->extent.size()}, {buffer, 0, true}, buffer);
    return {buffer, tile_->extent.width};
  }
  const DataType type = step.code.type;
  Patch patch;
  if (!transfer_.locate(step.operand, *tile_, patch)) {
    transfer_.read(type, step.operand, *tile_, buffer);
    return {buffer, tile_->extent.width};
  }
  const bool splat = may_splat && patch.stride == 0 && (patch.pitch == 0 || may_have_gaps(tile_->extent));
  if (type == data_type_of<Real> && (splat || is_direct(patch))) {
    return {static_cast<const Real*>(step.operand.data) + patch.offset, patch.pitch, splat};
  }
  // One value a line, or one line, stands for the rest.
  if (splat) patch.extent.width = 1;
  const bool repeats = patch.pitch == 0 && (splat || may_have_gaps(tile_->extent));
  if (repeats && may_splat) patch.extent.lines = 1;
  transfer_.read(type, step.operand.data, patch, buffer);
  return {buffer, repeats && may_splat ? 0 : patch.extent.width, splat};
}

template <class Real>
bool Operands<Real>::find_prepared(const Step& step, Block<Real>& block) {
  const Operand& operand = step.operand;
  const Geometry& geometry = program_.geometry;
  if (operand.outer_stride != 0 || operand.nested || operand.inner_stride == 0 || geometry.outer == 1 ||
      geometry.inner > pool_capacity || (geometry.depth > 1 && !schedule_.across)) {
    return false;
  }
  const auto width = static_cast<int>(geometry.inner);
  const int tile_width = schedule_.across ? schedule_.panel_rows : schedule_.tile_columns;
  const bool repeated = !schedule_.one_loop && width == tile_width && width < least_unrepeated_width;
  const bool plain = step.code.transform == Transform::none;
  const bool ready = plain && step.code.type == data_type_of<Real> && operand.inner_stride == 1;
  if (!repeated && (ready || !may_have_gaps(tile_->extent))) return false;

  Prepared* entry = prepared_;
  while (entry < prepared_ + prepared_count_ && entry->step != &step) ++entry;
  if (entry == prepared_ + prepared_count_) {
    const int lines = !repeated ? 1 : schedule_.across ? schedule_.tile_columns : schedule_.panel_rows;
    const int size = (lines * width + max_lanes - 1) / max_lanes * max_lanes;
    if (prepared_count_ == max_prepared || pool_used_ + size > pool_capacity) return false;
    Real* const data = pool_.data + pool_used_;
    for (int done = 0; done < width; done += tile_capacity<Real>) {
      const Extent piece = {lines, std::min(width - done, +tile_capacity<Real>)};
      transfer_.read(step.code.type, operand.data,
                     {done * operand.inner_stride, operand.inner_stride, 0, piece}, data + done);
    }
    if (!plain) transform(step, {lines, width}, {data, width}, {data, width});
    *entry = {&step, {data, repeated ? width : 0}};
    ++prepared_count_;
    pool_used_ += size;
  }
  block = {entry->block.data + tile_->position, entry->block.pitch};
  return true;
}

template <class Real>
void Operands<Real>::transform(const Step& step, Extent extent, const Block<Real>& in,
                               Lines<Real> out) const {
  if (is_builtin(step.code.transform)) {
    ElementRun<Real> run = {};
    run.in = in;
    set_function(step, run);
    return kernels_.run_elements(extent, run, {out.data, out.pitch});
  }
  if (in.pitch == extent.width && out.pitch == extent.width) extent = {1, extent.size()};
  const auto count = static_cast<std::size_t>(extent.width);
  for (std::int64_t line = 0; line < extent.lines; ++line) {
    const Real* from = in.data + line * in.pitch;
    Real* to = out.data + line * out.pitch;
    if constexpr (sizeof(Real) == 4) {
      step.functor.f32(step.functor.object, from, to, count);
    } else {
      step.functor.f64(step.functor.object, from, to, count);
    }
  }
}

template <class Real>
Lines<const char> Operands<Real>::upcoming(int index) const {
  const auto [step, lines, positions] = schedule_.prefetched[index];
  Patch patch;
  if (step == nullptr || !transfer_.locate(step->operand, *tile_, patch)) return {};
  const std::int64_t first = patch.offset + lines * patch.pitch + positions;
  const int size = size_of(step->code.type);
  return {static_cast<const char*>(step->operand.data) + first * size, patch.pitch * size};
}

template class Operands<float>;
template class Operands<double>;

}  // namespace epifuse::detail::cpu
