#include <epifuse/backends/hip/warpgroup/plan.hpp>

#if defined(EPIFUSE_WARPGROUPS)

#include <cuda.h>

#include <algorithm>
#include <cstdlib>

#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/core/error.hpp>

namespace epifuse::detail::hip {
namespace {

/// Images stay in the L2 cache, and within the limit on a call's scratch.
constexpr std::int64_t most_image_bytes = 24 << 20;
/// With fewer stages, copies and products would take turns.
constexpr int least_stages = 3;
/// Enough rows of a in flight to cover the latency of memory. More would shrink the L1 cache.
constexpr int ample_ring_bytes = 96 << 10;
constexpr int barrier_bytes = 512;

/// The copy engine takes lines that are contiguous and aligned.
bool suits_copy_engine(const LayerProduct& product, std::int64_t m, bool across) {
  const Matrices& a = product.a;
  const auto [along, apart] =
      across ? std::pair(a.row_stride, a.column_stride) : std::pair(a.column_stride, a.row_stride);
  const auto [length, lines] = across ? std::pair(m, product.k) : std::pair(product.k, m);
  return along == 1 && (apart >= length || lines == 1) &&
         common_alignment(a.data, apart * size_of(a.type)) == 16;
}

/// Each operand moves in packs. Along the lines, one that is not streamed has a value for each column.
bool takes_operands(const Program& program, std::span<const Slot> slots, int width, const Device& device) {
  if (program.geometry.orientation == Orientation::across)
    return fits(program, slots, {width, 16, Holding::row_a_lane, false}, device.wave);
  bool per_column = true;
  match(program, slots, [&](const Slot& slot, const Step* step) {
    if (step != nullptr && slot.code.input == Input::tensor && !slot.streamed)
      per_column &= step->operand.inner_stride == 1 && step->operand.outer_stride == 0;
  });
  return per_column && fits(program, slots, {width, 4, Holding::row_a_pack, false}, device.wave);
}

/// Wider tiles read a less often, so a narrower one must save more than an eighth of the columns.
const WarpgroupKernels::Entry* choose_kernel(const Program& program, const WarpgroupKernels& kernels,
                                             const Device& device) {
  const std::int64_t n = program.geometry.columns();
  const WarpgroupKernels::Entry* best = nullptr;
  std::int64_t least = 0;
  for (const auto& entry : kernels.entries) {
    const std::int64_t tiles = divide_up(n, entry.shape.columns);
    if (entry.shape.buffered || entry.shape.across != (program.geometry.orientation == Orientation::across))
      continue;
    if (tiles > (program.reduction >= 0 ? device.cluster : device.multiprocessors)) continue;
    if (best == nullptr ||
        (8 * tiles * entry.shape.columns < 7 * least && (entry.shape.columns > 64 || tiles == 1))) {
      best = &entry;
      least = tiles * entry.shape.columns;
    }
  }
  return best;
}

Weights weights_of(const Matrices& b, int n, int k) {
  const bool k_major = std::abs(b.row_stride) <= std::abs(b.column_stride);
  const int size = size_of(b.type);
  const std::int64_t line_stride = (k_major ? b.column_stride : b.row_stride) * size;
  const std::int64_t element_stride = (k_major ? b.row_stride : b.column_stride) * size;
  const bool in_packs =
      element_stride == size && common_alignment(b.data, line_stride | (k_major ? k : n) * size) == 16;
  return {b.data, line_stride, element_stride, k_major, in_packs, n, k};
}

/// Divides the shared memory, and returns how much that takes; 0 if it is too little.
int share_memory(WarpgroupLayout& layout, const WarpgroupShape& shape, bool resident, const Device& device) {
  const int chunk_bytes = shape.columns * chunk_line_bytes;
  const int mailboxes = shape.groups * group_threads / device.wave * layout.mailbox_bytes;
  layout.buffer_bytes = shape.buffered ? shape.rows / 4 * buffer_pitch(shape.columns, 2) : 0;
  const int buffers = shape.groups * 4 * layout.buffer_bytes;
  const std::int64_t room = device.shared_bytes - swizzle_bytes - barrier_bytes - mailboxes - buffers -
                            (resident ? std::int64_t{layout.chunks} * chunk_bytes : 0);
  layout.members = resident ? 1 : shape.groups;
  layout.stage_bytes = layout.members * shape.rows * chunk_line_bytes + (resident ? 0 : chunk_bytes);
  const int round_bytes = shape.groups / layout.members * layout.stage_bytes;
  if (room < least_stages * round_bytes) return 0;
  layout.stages =
      static_cast<int>((resident ? std::min<std::int64_t>(room, ample_ring_bytes) : room) / round_bytes);
  layout.rings_start = resident ? layout.chunks * chunk_bytes : 0;
  layout.buffers_start = layout.rings_start + layout.stages * round_bytes;
  layout.barriers_start = layout.buffers_start + buffers;
  layout.mailboxes_start = layout.barriers_start + barrier_bytes;
  return swizzle_bytes + layout.mailboxes_start + mailboxes;
}

void describe_rows(WarpgroupLayout& layout, const WarpgroupPlan& plan) {
  static const auto encode = [] {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault),
          "finding the driver's tensor maps");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  // The driver needs a context, which a new thread lacks until it has set its device.
  int device = 0;
  check(cudaGetDevice(&device), "asking for the current device");
  check(cudaSetDevice(device), "selecting the device");
  const Matrices& a = plan.product.a;
  const WarpgroupShape& shape = plan.kernel.shape;
  const int size = size_of(a.type);
  cuuint64_t extents[] = {static_cast<cuuint64_t>(plan.product.k), static_cast<cuuint64_t>(layout.m)};
  cuuint32_t box[] = {static_cast<cuuint32_t>(chunk_line_bytes / size), static_cast<cuuint32_t>(shape.rows)};
  if (shape.across) {
    std::ranges::reverse(extents);
    std::ranges::reverse(box);
  }
  // A lone line has no stride.
  const cuuint64_t line_bytes = extents[1] == 1 ? (extents[0] * size + 15) / 16 * 16
                                                : (shape.across ? a.column_stride : a.row_stride) * size;
  const cuuint32_t steps[] = {1, 1};
  constexpr CUtensorMapDataType types[] = {CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                           CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64};
  const CUresult status = encode(reinterpret_cast<CUtensorMap*>(layout.a), types[bits_for(size)], 2, a.data,
                                 extents, &line_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 shape.across ? CU_TENSOR_MAP_SWIZZLE_NONE : CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw Error("epifuse: describing a factor to the copy engine failed: CUDA error " +
                std::to_string(status));
}

}  // namespace

std::optional<WarpgroupPlan> plan_warpgroups(const Program& program, const WarpgroupKernels& kernels,
                                             const LayerProduct& product, const Device& device) {
  const std::int64_t m = program.geometry.rows();
  const std::int64_t n = program.geometry.columns();
  const std::int64_t k = product.k;
  const Matrices& b = product.b;
  const int size = size_of(b.type);
  const bool across = program.geometry.orientation == Orientation::across;
  if (!device.has_warpgroups || k == 0 || k > most_image_bytes / n ||
      !suits_copy_engine(product, m, across) ||
      !takes_operands(program, kernels.slots, pack_width(size), device))
    return {};
  const WarpgroupKernels::Entry* const kernel = choose_kernel(program, kernels, device);
  if (kernel == nullptr) return {};
  const WarpgroupShape& shape = kernel->shape;

  WarpgroupPlan plan{&kernels, *kernel, product, {}, {0, (shape.groups + 1) * group_threads}, 0};
  WarpgroupLayout& layout = plan.layout;
  layout.b = weights_of(b, static_cast<int>(n), static_cast<int>(k));
  layout.m = static_cast<int>(m);
  layout.chunks = static_cast<int>(divide_up(k * size, chunk_line_bytes));
  layout.column_tiles = static_cast<int>(divide_up(n, shape.columns));
  layout.weight = 1 / static_cast<double>(n);
  if (program.reduction >= 0 && layout.column_tiles > 1) {
    plan.grid.cluster = layout.column_tiles;
    // Two buffers, each with two sums from every block for each of a wave's rows.
    layout.mailbox_bytes =
        Mailbox::bytes + 2 * layout.column_tiles * shape.rows / 4 * 2 * (program.wide ? 8 : 4);
  }
  plan.grid.shared_bytes = share_memory(layout, shape, true, device);
  if (plan.grid.shared_bytes == 0) {
    // With buffers, if there is such a kernel and room for them.
    for (const auto& entry : kernels.entries) {
      if (entry.shape.buffered && entry.shape.columns == shape.columns &&
          (plan.grid.shared_bytes = share_memory(layout, entry.shape, false, device)) != 0)
        plan.kernel = entry;
    }
    if (plan.grid.shared_bytes == 0) plan.grid.shared_bytes = share_memory(layout, shape, false, device);
    const std::int64_t bytes =
        std::int64_t{layout.column_tiles} * shape.columns * layout.chunks * chunk_line_bytes;
    if (plan.grid.shared_bytes == 0 || bytes > most_image_bytes) return {};
    plan.workspace_bytes = static_cast<std::size_t>(bytes);
  }
  layout.bands = static_cast<int>(divide_up(m, layout.members * shape.rows));
  const std::int64_t blocks = plan.grid.cluster > 1 ? resident_blocks(plan.kernel.function, plan.grid, device)
                                                    : device.multiprocessors;
  plan.grid.blocks = std::min<std::int64_t>(blocks / layout.column_tiles, layout.bands) * layout.column_tiles;
  if (plan.grid.blocks == 0) return {};
  return plan;
}

void launch_warpgroups(const WarpgroupPlan& plan, const Launch& launch) {
  WarpgroupLayout layout = plan.layout;
  describe_rows(layout, plan);
  if (plan.workspace_bytes > 0) {
    layout.images = static_cast<unsigned char*>(launch.workspace);
    const int squares =
        Weights::squares(size_of(plan.product.b.type), plan.kernel.shape.columns, layout.chunks);
    void* argument = &layout;
    hip::launch(plan.kernel.arranger, compiled_for_hopper,
                {divide_up(squares, arranging_threads) * layout.column_tiles, arranging_threads}, &argument,
                launch.stream);
  }
  // A block takes all registers, so it starts only on an idle multiprocessor, whose memory can be divided
  // anew.
  const void* arguments[] = {&launch.descriptor, &layout};
  hip::launch(plan.kernel.function, compiled_for_hopper, plan.grid, const_cast<void**>(arguments),
              launch.stream);
}

}  // namespace epifuse::detail::hip

#endif
