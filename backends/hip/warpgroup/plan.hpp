// The warpgroup kernel (kernel.hpp), as the host sees it.
#pragma once

#include <epifuse/backends/hip/product/plan.hpp>
#include <epifuse/backends/hip/warpgroup/weights.hpp>

namespace epifuse::detail::hip {

#if defined(EPIFUSE_WARPGROUPS)
inline constexpr bool has_warpgroup_kernels = true;
#else
inline constexpr bool has_warpgroup_kernels = false;
#endif

inline constexpr int group_threads = 128;
inline constexpr int arranging_threads = 64;

/// The elements of the stages' packs, by the size of the factors'.
constexpr int pack_width(int size) { return size == 1 ? 8 : 16 / size; }

/// Between the rows of a wave's buffer, in bytes. Two quads then use different banks.
constexpr int buffer_pitch(int columns, int size) { return columns * size + 64; }

struct WarpgroupShape {
  /// The results that one warpgroup holds.
  int rows;
  int columns;
  /// The warpgroups that multiply. One more copies.
  int groups;
  /// The rows lie across the lines, in a and in the results.
  bool across;
  /// Streams pass through shared memory (buffered_sites.hpp).
  bool buffered;
};

struct WarpgroupKernels {
  struct Entry {
    const void* function;
    /// Writes the images of b.
    const void* arranger;
    WarpgroupShape shape;
  };

  std::span<const Slot> slots;
  int words;
  /// The widest first.
  std::vector<Entry> entries;
};

struct WarpgroupLayout {
  /// The room for a CUtensorMap, whose boxes are a warpgroup's rows of one chunk.
  alignas(128) std::uint64_t a[16];
  Weights b;
  /// The images of all tiles of columns, or null if each block keeps its own in shared memory.
  unsigned char* images;
  int m;
  int chunks;
  int column_tiles;
  /// Warpgroups a team, and the bands of rows that teams take.
  int members;
  int bands;
  /// Of each team's ring.
  int stages;
  int stage_bytes;
  /// In shared memory, after the resident image.
  int rings_start;
  int buffers_start;
  int barriers_start;
  int mailboxes_start;
  /// Of each wave; 0 unless a cluster shares the rows.
  int mailbox_bytes;
  int buffer_bytes;
  /// 1 / n.
  double weight;
};

/// Swizzled lines start at a multiple of this.
inline constexpr int swizzle_bytes = 1024;

struct WarpgroupPlan {
  const WarpgroupKernels* kernels;
  WarpgroupKernels::Entry kernel;
  LayerProduct product;
  WarpgroupLayout layout;
  Grid grid;
  /// For the images, if b does not stay in shared memory.
  std::size_t workspace_bytes;
};

/// Fails if no kernel can take the program, which must match their slots.
std::optional<WarpgroupPlan> plan_warpgroups(const Program& program, const WarpgroupKernels& kernels,
                                             const LayerProduct& product, const Device& device);

void launch_warpgroups(const WarpgroupPlan& plan, const Launch& launch);

}  // namespace epifuse::detail::hip
