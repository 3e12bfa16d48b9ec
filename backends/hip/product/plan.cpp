// Divides a block's shared memory between the factors and the results. No choice made here changes the order
// in which a result's terms are added.
#include <epifuse/backends/hip/product/plan.hpp>

#include <algorithm>
#include <cstdlib>

#include <epifuse/core/tile/column_sums.hpp>

namespace epifuse::detail::hip {
namespace {

/// What the device keeps of a multiprocessor's shared memory for each block.
constexpr int reserved_bytes = 1024;
/// A shorter chunk spends too much of its time at barriers.
constexpr int ample_chunk_bytes = 128;

std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return divide_up(count, multiple) * multiple;
}

/// A factor, with the axis that is not summed over as its rows.
struct Factor {
  const Matrices& matrices;
  std::int64_t row_stride;
  std::int64_t depth_stride;
  std::int64_t extent;
  std::int64_t k;

  static Factor left(const Matrices& a, std::int64_t m, std::int64_t k) {
    return {a, a.row_stride, a.column_stride, m, k};
  }
  static Factor right(const Matrices& b, std::int64_t n, std::int64_t k) {
    return {b, b.column_stride, b.row_stride, n, k};
  }

  int size() const { return size_of(matrices.type); }

  /// Lines follow memory, but matrix cores cannot transpose bytes.
  bool k_major() const {
    if (size() == 1 || row_stride == 0) return true;
    return depth_stride != 0 && std::abs(depth_stride) <= std::abs(row_stride);
  }

  bool is_contiguous() const { return (k_major() ? depth_stride : row_stride) == 1; }

  /// The widest access that is always aligned, and that never crosses the end of a line.
  int grain() const {
    if (!is_contiguous()) return size();
    std::int64_t offsets = k_major() ? row_stride | k : depth_stride | extent;
    for (const std::int64_t stride : matrices.batch_strides) offsets |= stride;
    return common_alignment(matrices.data, offsets * size());
  }

  FactorLayout layout(int rows, int depth, int start, int threads) const {
    const int line_bytes = (k_major() ? depth : rows) * size();
    // The lines that a tile reads together then start in different banks.
    const int skew = size() == 8 || (size() == 4 && !k_major()) ? 32 : 16;
    const int pitch = line_bytes / skew % 2 == 0 ? line_bytes + skew : line_bytes;
    return {row_stride * size(),
            depth_stride * size(),
            rows,
            depth,
            k_major(),
            grain(),
            bits_for(std::min(line_bytes / grain(), threads)),
            pitch,
            start,
            pitch * (k_major() ? rows : depth)};
  }
};

/// A block of waves and the factors that it multiplies.
struct Block {
  Factor a;
  Factor b;
  int waves;
  int threads;
  int column_bits;
  bool tf32;

  int accumulator_size() const { return a.size() == 8 ? 8 : 4; }
  int rows() const { return (waves >> column_bits) * wave_rows(accumulator_size()); }
  int columns() const {
    return static_cast<int>(
        std::min<std::int64_t>(wave_columns << column_bits, round_up(b.extent, wave_columns)));
  }

  /// The longest chunks from `most` down to `least` bytes whose buffers lie between `start` and `end`.
  std::optional<BlockLayout> fit(bool resident, int most, int least, int start, std::int64_t end) const {
    const std::int64_t whole = round_up(std::max<std::int64_t>(a.k, 1) * a.size(), step_bytes);
    if (resident && whole * columns() > end) return {};
    for (int bytes = most; bytes >= least; bytes /= 2) {
      const int depth = static_cast<int>(std::min<std::int64_t>(bytes, whole)) / a.size();
      const int buffers = depth < a.k ? 2 : 1;
      const FactorLayout left = a.layout(rows(), depth, start, threads);
      const FactorLayout right = b.layout(columns(), resident ? static_cast<int>(whole) / a.size() : depth,
                                          start + buffers * left.buffer_bytes, threads);
      const BlockLayout layout{left, right, column_bits, resident, tf32};
      if (end_of(layout) <= end) return layout;
    }
    return {};
  }

  std::int64_t end_of(const BlockLayout& layout) const {
    return layout.b.start + std::int64_t{layout.b.depth < a.k ? 2 : 1} * layout.b.buffer_bytes;
  }
};

/// A plan, but for its grid.
struct Draft {
  FusedLayout layout;
  RowPlan rows;
  /// On one multiprocessor.
  int threads;
};

std::optional<Draft> draft_fused(const Program& program, const Kernel& kernel, const LayerProduct& product,
                                 int threads, const Device& device) {
  const std::int64_t m = program.geometry.rows();
  const auto n = static_cast<int>(program.geometry.columns());
  const Block block{Factor::left(product.a, m, product.k),
                    Factor::right(product.b, n, product.k),
                    threads / device.wave,
                    threads,
                    bits_for(divide_up(n, wave_columns)),
                    product.tf32};
  if (block.rows() == 0) return {};
  const auto rows = plan_block_of_rows(program, kernel, threads, block.rows(), device);
  if (!rows) return {};

  // The padding keeps a wave's stores in different banks.
  const bool across = kernel.tile.holding == Holding::row_a_lane;
  const int size = block.accumulator_size();
  const int pitch = across ? block.rows() + 16 / size : block.columns() + 8;
  const auto results = static_cast<int>(round_up(rows->grid.shared_bytes, 128));
  const int factors = results + pitch * (across ? block.columns() : block.rows()) * size;

  for (const bool resident : {true, false}) {
    // Registers allow `max_threads` on a multiprocessor.
    for (int blocks = max_threads / threads; blocks > 0; --blocks) {
      const std::int64_t end = (device.shared_bytes + reserved_bytes) / blocks - reserved_bytes;
      const auto layout = block.fit(resident, resident ? 1024 : 256,
                                    resident || blocks > 1 ? ample_chunk_bytes : step_bytes, factors, end);
      if (!layout) continue;
      // A copy of 4 bytes or more is asynchronous, and starts a round early by itself.
      const int ahead = !resident || !block.a.is_contiguous() ? 0
                        : layout->a.grain < 4                 ? 2
                        : layout->a.depth < product.k         ? 1
                                                              : 0;
      const std::int64_t line_bytes = (layout->a.k_major ? product.k : block.rows()) * block.a.size();
      Draft draft{{rows->layout, *layout, product.a.data, product.b.data, m, product.k, n,
                   block.rows() / (kernel.tile.rows() << rows->layout.side_bits), results, pitch, ahead,
                   bits_for(std::min<std::int64_t>(divide_up(line_bytes, sector_bytes), threads))},
                  *rows,
                  blocks * threads};
      draft.rows.grid.shared_bytes = block.end_of(*layout);
      return draft;
    }
  }
  return {};
}

}  // namespace

std::optional<LayerProduct> LayerProduct::of(const Call& call, const Program& program, bool tf32) {
  const Tensor& a = call.factors()[0].tensor;
  const Tensor& b = call.factors()[1].tensor;
  const Geometry& geometry = program.geometry;
  const Operand& starts = program.step_array[0].operand;
  const bool across = geometry.orientation == Orientation::across;
  const std::int64_t n = b.shape[b.rank() - 1];
  if (geometry.columns() != n || starts.nested) return {};
  if (geometry.depth != (across ? geometry.outer : 1)) return {};
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (b.shape[axis] != 1 && b.strides[axis] != 0) return {};
  }
  LayerProduct product{Matrices::of(a, 0), Matrices::of(b, 0), a.shape[a.rank() - 1], tf32};
  product.a.row_stride = geometry.rows() == 1 ? 0 : across ? starts.inner_stride : starts.outer_stride;
  return product;
}

int usual_fused_block(const Program& program, const Kernel& kernel, const LayerProduct& product,
                      const Device& device) {
  int best = 0;
  int best_score = 0;
  // Of equals the smallest wins: while one block multiplies, others can run the stages.
  for (int threads = 128; threads <= max_threads; threads *= 2) {
    const auto draft = draft_fused(program, kernel, product, threads, device);
    const int score = !draft ? 0 : draft->threads + (draft->layout.block.resident ? max_threads : 0);
    if (score > best_score) {
      best = threads;
      best_score = score;
    }
  }
  return best;
}

std::optional<FusedPlan> plan_fused(const Program& program, const Kernel& kernel, const LayerProduct& product,
                                    int threads, const Device& device, RowPlan& rows) {
  const auto draft = threads < 128 ? std::nullopt : draft_fused(program, kernel, product, threads, device);
  if (!draft) return {};
  rows = draft->rows;
  rows.slots = divide_up(draft->layout.m, draft->layout.block.a.rows);
  if (rows.slots > device.multiprocessors) {
    rows.slots = std::min(rows.slots, resident_blocks(kernel.function, rows.grid, device));
    if (rows.slots == 0) return {};
  }
  if (program.column_sums > 0) rows.slots = std::min(rows.slots, ColumnSums::most_slots(program));
  rows.grid.blocks = rows.slots;
  rows.workspace_bytes = static_cast<std::size_t>(rows.slots * ColumnSums::slot_bytes(program));
  return FusedPlan{product, draft->layout};
}

void launch_fused(const Kernel& kernel, const FusedPlan& plan, const RowPlan& rows, const Launch& launch) {
  FusedLayout layout = plan.layout;
  layout.rows.partial_rows = launch.workspace;
  launch.start(kernel, rows.grid, &layout);
  finish_column_sums(rows.slots, launch);
}

TiledPlan plan_tiled(const Product& product, bool tf32, const Device& device) {
  const auto plan = [&](int waves, int column_bits) {
    const Block block{Factor::left(product.a, product.m, product.k),
                      Factor::right(product.b, product.n, product.k),
                      waves,
                      waves * device.wave,
                      std::min(column_bits, bits_for(divide_up(product.n, wave_columns))),
                      tf32};
    // Any device has room for the shortest chunks.
    const BlockLayout layout =
        block.fit(false, ample_chunk_bytes, step_bytes, 0, device.shared_bytes).value();
    const std::int64_t row_tiles = divide_up(product.m, layout.a.rows);
    const std::int64_t column_tiles = divide_up(product.n, layout.b.rows);
    return TiledPlan{layout,
                     {row_tiles * column_tiles * product.count(), waves * device.wave, block.end_of(layout)},
                     row_tiles,
                     column_tiles};
  };
  // Large blocks copy less for each result, if there are enough of them and they are well filled.
  const TiledPlan large = plan(max_threads / device.wave, 2);
  const bool suits = large.grid.blocks >= device.multiprocessors && 2 * product.m > large.block.a.rows;
  return suits ? large : plan(4, 1);
}

}  // namespace epifuse::detail::hip
