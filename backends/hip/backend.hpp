// The GPU fast path, as the host sees it.
#pragma once

#include <bit>
#include <optional>
#include <span>
#include <vector>

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/statistics.hpp>
#include <epifuse/core/tile/rows.hpp>

namespace epifuse::detail::hip {

inline constexpr int max_threads = 512;

/// The exponent of the least power of two that is `count` or more.
constexpr int bits_for(std::int64_t count) {
  return count <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
}

/// A fused_kernel if its chain multiplies; else a map_kernel or a row_kernel, by the tile's orientation.
struct Kernel {
  const void* function;
  TileShape tile;
  /// Compiled for architectures with clusters and overlapped launches.
  bool for_hopper;
};

/// The bytes that are prefetched ahead of their use, for each multiprocessor. Twice this is evicted too
/// early.
inline constexpr int prefetch_bytes = 32 << 10;

/// How many tiles hold that much of the program's inputs, over the whole device.
std::int64_t tiles_to_prefetch(const Program& program, const TileShape& tile, const Device& device);

/// The kernels of one chain, the preferred first.
struct ChainKernels {
  /// Empty for the interpreter.
  std::span<const Slot> slots;
  bool wide;
  /// The size of the Descriptor that the kernels take.
  int words;
  std::vector<Kernel> kernels;
};

/// The kernels that interpret any chain without a functor, the preferred first.
template <class Real>
std::span<const Kernel> interpreting_map_kernels();
template <>
std::span<const Kernel> interpreting_map_kernels<float>();
template <>
std::span<const Kernel> interpreting_map_kernels<double>();
template <class Real>
std::span<const Kernel> interpreting_row_kernels();

struct Launch {
  const Program& program;
  const FullDescriptor& descriptor;
  /// The chain's Functors, or null if it has none.
  const void* functors;
  const Device& device;
  Stream stream;
  void* workspace;

  /// Starts a kernel whose arguments are a descriptor, `layout`, the functors and, for a map, its first item.
  void start(const Kernel& kernel, const Grid& grid, const void* layout, std::int64_t first_item = 0) const;
};

void launch_map(const Kernel& kernel, int threads, const Launch& launch);

/// How a row kernel's threads are arranged; row_kernel.hpp explains the terms.
struct RowLayout {
  enum class Phase : std::uint8_t {
    whole,    // a row is in one block or cluster, or nothing reduces it
    measure,  // each chunk's share of the reduction goes to `measured`
    apply,    // the reduction's result comes from `merged`
  };

  RowTiling tiling;
  /// The strips of this launch, and the number that all blocks take in one round.
  std::int64_t first_strip;
  std::int64_t end_strip;
  std::int64_t round;
  /// A panel prefetches the strip this much later, if it is not 0; the first `early` strips prefetch
  /// themselves.
  int ahead;
  int early;
  Divider chunks;
  /// A panel is 2^side_bits by `group` threads.
  int side_bits;
  int group;
  /// Panels a block. A thread's panel is its number shifted right by `panel_bits`.
  int panels;
  int panel_bits;
  int column_sums;
  /// Shared memory holds the values that reductions exchange, the column sums, and from byte `staging_start`
  /// a buffer for each wave of a staged tile.
  int exchange_size;
  int staging_start;
  int staging_bytes;
  Phase phase;
  bool clustered;
  bool backwards;
  bool overlaps;
  Moments* measured;
  const Moments* merged;
  void* partial_rows;
};

struct RowPlan {
  RowLayout layout;
  Grid grid;
  /// With column sums, the number of partial rows.
  std::int64_t slots;
  /// A row is too long to stay on chip, and is read twice. Then `batch` strips are measured at a time.
  bool two_reads;
  std::int64_t batch;
  /// The block's size changes the speed and no bit.
  bool any_block_size;
  /// The workspace holds the partial rows, then the merged statistics, then a batch of measured ones.
  std::int64_t partial_bytes;
  std::size_t workspace_bytes;
};

/// Fails if the kernel cannot take the program. `threads` is the size of blocks that hold several rows.
std::optional<RowPlan> plan_rows(const Program& program, const Kernel& kernel, int threads,
                                 const Device& device);

/// For a kernel whose blocks of `threads` each run the strips of `rows` whole rows, a power of two. The
/// number of blocks and the workspace are left to the caller.
std::optional<RowPlan> plan_block_of_rows(const Program& program, const Kernel& kernel, int threads, int rows,
                                          const Device& device);

void launch_rows(const Kernel& kernel, const RowPlan& plan, const Launch& launch);

/// Adds up the partial rows, `slots` of each column sum, that a kernel has left in the workspace.
void finish_column_sums(std::int64_t slots, const Launch& launch);

}  // namespace epifuse::detail::hip
