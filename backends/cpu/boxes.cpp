#include <epifuse/backends/cpu/boxes.hpp>

#include <bit>
#include <utility>

#include <epifuse/backends/cpu/multiplication.hpp>
#include <epifuse/core/tile/memory.hpp>

namespace epifuse::detail::cpu {
namespace {

constexpr int box_bytes = 128 << 10;
/// A box has room for at least so many rows of a layer that suits.
constexpr std::int64_t least_rows = 32;
/// Boxes shrink until there are enough for many threads, but not below the multiply-adds that repay planning
/// one.
constexpr std::int64_t ample_boxes = 64;
constexpr std::int64_t least_work = 1 << 20;
/// What the stages cost, in multiply-adds an element.
constexpr std::int64_t stage_work = 32;
/// Beyond this depth, storing the product costs nothing beside computing it.
constexpr std::int64_t most_depth = 1024;
/// Fewer boxes are shared too coarsely, unless there is little to share.
constexpr std::int64_t least_boxes = 4;
constexpr std::int64_t most_summed_parts = 256;
constexpr std::int64_t most_workspace = 8 << 20;

constexpr Threads one_thread = {nullptr, [](const void*) { return 1; }, nullptr};

std::int64_t element_work(const Product& product) { return std::min(product.k, most_depth) + stage_work; }

std::int64_t box_elements(const Product& product) {
  const auto fitting = static_cast<std::uint64_t>(box_bytes / size_of(product.c.type) / product.n);
  auto rows = static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(fitting, 1)));
  while (rows > 2 * least_rows && product.batches() * product.m < ample_boxes * rows &&
         rows * product.n * element_work(product) >= 2 * least_work) {
    rows /= 2;
  }
  return rows * product.n;
}

/// The operands of a box's stages that are worth prefetching.
template <std::size_t Size>
std::span<const Lookahead> find_wanted(const Program& box, Lookahead (&wanted)[Size]) {
  const Geometry& geometry = box.geometry;
  std::size_t count = 0;
  for (const Step& step : box.steps().subspan(1)) {
    const Operand& operand = step.operand;
    if (count == Size || !moves_elements(step.code) || operand.inner_stride != 1 || operand.nested ||
        !operand.is_whole(geometry)) {
      continue;
    }
    const std::int64_t size = size_of(step.code.type);
    wanted[count++] = {operand.data, geometry.outer, geometry.inner * size, operand.outer_stride * size};
  }
  return {wanted, count};
}

}  // namespace

Boxes::Boxes(const Call& call, const Outline& outline, const Program& whole)
    : whole_(whole),
      product_(Product::of(call.factors()[0].tensor, call.factors()[1].tensor, outline.source)),
      panels_(call, outline, whole, box_elements(product_), least_rows,
              whole.column_sums > 0 ? most_summed_parts : outline.source.shape.size()) {
  if (whole.column_sums == 0) return;
  // The other boxes have the shape of one of these two.
  for (const std::int64_t index : {std::int64_t{0}, panels_.count() - 1}) {
    UninitializedProgram box;
    panels_.plan(index, nullptr, nullptr, *box);
    const auto bytes = static_cast<std::int64_t>(workspace_bytes(*box));
    part_scratch_ = std::max(part_scratch_, divide_up(bytes, cache_line) * cache_line);
  }
}

bool Boxes::suit() const {
  const std::int64_t size = size_of(product_.c.type);
  if (product_.k > most_depth || product_.n > box_bytes / size / least_rows) return false;
  const bool is_narrow = product_.n <= narrow_columns || product_.k * product_.n * size <= packed_bytes;
  const bool is_small = whole_.geometry.size() <= least_boxes * least_work / element_work(product_);
  return is_narrow && (is_small || panels_.count() >= least_boxes) &&
         panels_.accumulator_bytes() <= box_bytes && panels_.sum_bytes() + scratch_bytes() <= most_workspace;
}

void Boxes::run(int instruction_set, const Threads& threads, void* sums, void* scratch) const {
  const KernelSet& kernels = kernels_for(instruction_set);
  Distant distant = Distant::of(product_);
  const bool prefetches = std::exchange(distant.c, false);
  const auto run_parts = [&]<class Real>(const Kernels<Real>& loops, Range parts) {
    Multiplication<Real> multiplication(loops);
    Buffer<Real, box_bytes / sizeof(Real)> accumulators;
    UninitializedProgram box;
    Lookahead room[Multiplication<Real>::max_wanted];
    const std::int64_t per_part = panels_.panels_per_part();
    const std::int64_t end = std::min(parts.end * per_part, panels_.count());
    for (std::int64_t index = parts.begin * per_part; index < end; ++index) {
      const Product product = panels_.plan(index, accumulators.data, sums, *box);
      auto wanted = prefetches ? find_wanted(*box, room) : std::span<const Lookahead>();
      for (std::int64_t one = 0; one < product.count(); ++one)
        multiplication.run(Oriented(product, one), distant, std::exchange(wanted, {}));
      cpu::run(*box, instruction_set, one_thread,
               displaced(static_cast<char*>(scratch), index / per_part * part_scratch_));
    }
  };
  const std::int64_t count =
      panels_.parts() == 1 ? 1 : threads_for_product(threads, product_, cost_of(whole_));
  spread(threads, count, panels_.parts(), [&](Range parts) {
    if (product_.c.type == DataType::f64) {
      run_parts(kernels.f64, parts);
    } else {
      run_parts(kernels.f32, parts);
    }
  });
}

}  // namespace epifuse::detail::cpu
