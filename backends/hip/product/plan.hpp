// The matrix product's kernels, as the host sees them. block_product.hpp explains the terms.
#pragma once

#include <optional>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/core/product.hpp>

namespace epifuse::detail::hip {

/// The results that one wave holds.
inline constexpr int wave_columns = 32;
constexpr EPIFUSE_FUNCTION int wave_rows(int accumulator_size) { return 128 / accumulator_size; }

/// Tiles take this many bytes of k at a time, so a chunk is padded with zeros to a multiple of it.
inline constexpr int step_bytes = 32;

/// How a block copies one factor to shared memory. The factor's rows are the rows of a or the columns of b.
/// A line runs along k if the factor is `k_major`, and else over the rows.
struct FactorLayout {
  /// In global memory, in bytes.
  std::int64_t row_stride;
  std::int64_t depth_stride;
  /// What a buffer holds.
  int rows;
  int depth;
  bool k_major;
  /// The bytes of one access. 2^lane_bits threads share a line.
  int grain;
  int lane_bits;
  /// In shared memory, in bytes: between lines, to the first buffer, and from that to the second.
  int pitch;
  int start;
  int buffer_bytes;
};

struct BlockLayout {
  FactorLayout a;
  FactorLayout b;
  /// 2^column_bits waves stand side by side.
  int column_bits;
  /// All of b stays in one buffer.
  bool resident;
  bool tf32;
};

/// A product with one b, whose rows are the program's, in the program's order.
struct LayerProduct {
  Matrices a;
  Matrices b;
  std::int64_t k;
  bool tf32;

  /// Fails if the call's product is not such a one.
  static std::optional<LayerProduct> of(const Call& call, const Program& program, bool tf32);
};

struct FusedLayout {
  RowLayout rows;
  BlockLayout block;
  const char* a;
  const char* b;
  std::int64_t m;
  std::int64_t k;
  int n;
  /// The strips in a block's rows.
  int strips;
  /// The results in shared memory: the byte where they start, and the elements between their lines.
  int results_start;
  int results_pitch;
  /// A block prefetches its rows of a this many rounds early, if not 0, with 2^sector_bits threads a line.
  int ahead;
  int sector_bits;
};

struct FusedPlan {
  LayerProduct product;
  FusedLayout layout;
};

/// The block size that keeps the most threads on a multiprocessor, or 0 if the kernel cannot take the call.
int usual_fused_block(const Program& program, const Kernel& kernel, const LayerProduct& product,
                      const Device& device);

/// Also fills `rows`, with the grid and the workspace. Fails if blocks of that size cannot take the call.
std::optional<FusedPlan> plan_fused(const Program& program, const Kernel& kernel, const LayerProduct& product,
                                    int threads, const Device& device, RowPlan& rows);

void launch_fused(const Kernel& kernel, const FusedPlan& plan, const RowPlan& rows, const Launch& launch);

struct TiledPlan {
  BlockLayout block;
  Grid grid;
  std::int64_t row_tiles;
  std::int64_t column_tiles;
};

TiledPlan plan_tiled(const Product& product, bool tf32, const Device& device);

/// Computes any product into its c.
void launch_tiled(const Product& product, bool tf32, const Device& device, Stream stream);

}  // namespace epifuse::detail::hip
