// Chooses a row kernel's panels, chunks and grid. The order of a row's sums follows from the row's length,
// the tile and the device; never from the number of rows along the lines.
#include <algorithm>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/backends/hip/staging.hpp>
#include <epifuse/core/tile/column_sums.hpp>

namespace epifuse::detail::hip {
namespace {

/// The bytes that a strip takes from each line by choice. It takes at least a sector.
constexpr int cache_line = 128;
/// Of a row that one block cannot hold. Smaller blocks overlap one another's waits.
constexpr int chunk_threads = 256;

int power_above(std::int64_t count) { return 1 << bits_for(count); }

class Planner {
 public:
  Planner(const Program& program, const Kernel& kernel, const Device& device)
      : program_(program),
        kernel_(kernel),
        tile_(kernel.tile),
        device_(device),
        across_(tile_.holding == Holding::row_a_lane),
        real_bytes_(program.wide ? 8 : 4) {
    for (const Step& step : program.steps()) {
      if (moves_elements(step.code)) widest_ = std::max(widest_, size_of(step.code.type));
    }
  }

  std::optional<RowPlan> run(int threads) {
    if (!start(device_.wave)) return {};
    int largest = max_threads;
    while (largest >= 2 * device_.wave && shared_bytes(largest) > device_.shared_bytes) largest /= 2;
    if (largest < 2 * device_.wave) return {};
    if (across_) choose_sides(largest);
    choose_chunks(largest);
    arrange_block(std::min(threads, largest));
    layout_.overlaps = may_overlap(plan_.grid);

    layout_.end_strip = tiling_.units / sides_;
    if (layout_.chunks.divisor > most_blocks(plan_.grid.threads)) return {};
    choose_slots();
    size_workspace();
    return plan_;
  }

  std::optional<RowPlan> run_in_block(int threads, int rows) {
    // Short rows interleave, but only within the block's.
    const std::int64_t interleaved = rows / tile_.packs * (program_.geometry.inner / tile_.width);
    const bool stacks_rows = tile_.holding == Holding::row_a_pack;
    if (!start(stacks_rows ? static_cast<int>(std::min<std::int64_t>(device_.wave, interleaved))
                           : device_.wave))
      return {};
    layout_.group = power_above(tiling_.tiles);
    if (across_) {
      // A panel is part of a wave, and needs no barrier, unless that would take too little from each line.
      const int most = std::min(device_.wave, rows / tile_.width);
      const int in_wave = device_.wave / layout_.group;
      const bool fills_block = 2 * in_wave * pack_bytes() < cache_line && layout_.group * most >= threads;
      set_sides(std::clamp(fills_block ? threads / layout_.group : in_wave, 1, most));
    }
    layout_.chunks = Divider::by(1);
    arrange_block(threads);
    plan_.any_block_size = !across_ && program_.column_sums == 0;
    return plan_;
  }

 private:
  bool start(int lanes) {
    tiling_ = RowTiling::of(program_, tile_, lanes);
    layout_.column_sums = program_.column_sums;
    if (tile_.staged()) layout_.staging_bytes = staging_bytes(device_.wave, tile_.packs, widest_);
    // Longer rows fill a tile of their own, which spends less on reducing them.
    return tile_.holding != Holding::row_a_pack || tiling_.packs <= 16;
  }

  /// `threads` is the size of a block that holds several panels.
  void arrange_block(int threads) {
    const int span = layout_.group * sides_;
    const bool shares_block = span <= device_.wave;
    layout_.panel_bits = shares_block ? bits_for(span) : 30;
    plan_.any_block_size = shares_block && program_.column_sums == 0;
    plan_.grid.threads = shares_block ? threads : span;
    layout_.panels = plan_.grid.threads / span;
    layout_.exchange_size =
        shares_block ? 0 : exchange_size(span, sides_, layout_.clustered ? plan_.grid.cluster : 0);
    layout_.staging_start = layout_.exchange_size * real_bytes_ + accumulator_bytes(plan_.grid.threads);
    plan_.grid.shared_bytes =
        layout_.staging_start + plan_.grid.threads / device_.wave * layout_.staging_bytes;
  }

  int pack_bytes() const { return tile_.width * size_of(program_.step_array[program_.lead].code.type); }

  void set_sides(int sides) {
    sides_ = sides;
    layout_.side_bits = bits_for(sides);
    tiling_ = RowTiling::of(program_, tile_, device_.wave, sides);
  }

  /// The values that reductions exchange, rounded up so that what follows is aligned.
  int exchange_size(int threads, int sides, int blocks) const {
    const int values = (1 + threads / device_.wave + 2 * blocks) * sides * 2 * tile_.rows();
    return static_cast<int>(divide_up(values, 4)) * 4 + Mailbox::bytes / real_bytes_;
  }

  int accumulator_bytes(int threads) const {
    return threads * program_.column_sums * tile_.packs * tile_.width / tile_.rows() * real_bytes_;
  }

  std::int64_t shared_bytes(int threads) const {
    return exchange_size(threads, across_ ? device_.wave : 1, device_.cluster > 1 ? device_.cluster : 0) *
               real_bytes_ +
           accumulator_bytes(threads) + threads / device_.wave * layout_.staging_bytes;
  }

  bool reduces() const { return program_.reduction >= 0; }

  int cluster_limit() const { return kernel_.for_hopper ? device_.cluster : 1; }

  /// Wider strips make longer contiguous accesses, and narrower ones let a longer row stay on chip.
  void choose_sides(int largest) {
    const std::int64_t tiles = tiling_.tiles;
    const auto sides_for = [&](int bytes) { return std::clamp(bytes / pack_bytes(), 1, device_.wave); };
    const int most = power_above(std::min<std::int64_t>(tiling_.packs, device_.wave));
    const int filling = device_.wave / power_above(std::min<std::int64_t>(tiles, device_.wave));
    sides_ = reduces() ? std::min(most, std::max(sides_for(cache_line), filling)) : most;
    if (reduces() && tiles * sides_ > largest) {
      const std::int64_t on_chip = std::int64_t{largest} * cluster_limit();
      if (tiles * std::min(sides_, sides_for(sector_bytes)) <= on_chip) {
        while (tiles * sides_ > on_chip) sides_ /= 2;
      }
    }
    set_sides(sides_);
  }

  void choose_chunks(int largest) {
    const std::int64_t tiles = tiling_.tiles;
    const std::int64_t threads = tiles * sides_;
    const int usual = std::min(largest, chunk_threads);
    std::int64_t chunks = 1;
    if (threads > (reduces() ? largest : usual)) {
      chunks = divide_up(threads, usual);
      if (reduces()) {
        const int limit = cluster_limit();
        layout_.clustered = threads <= std::int64_t{largest} * limit;
        plan_.two_reads = !layout_.clustered;
        if (layout_.clustered) chunks = std::min<std::int64_t>(chunks, limit);
      }
    }
    const std::int64_t span = divide_up(tiles, chunks) * sides_;
    const std::int64_t rounded =
        span <= device_.wave ? power_above(span) : divide_up(span, device_.wave) * device_.wave;
    layout_.group = static_cast<int>(rounded / sides_);
    layout_.chunks = Divider::by(divide_up(tiles, layout_.group));
    if (layout_.clustered) plan_.grid.cluster = static_cast<int>(layout_.chunks.divisor);
  }

  void choose_slots() {
    const std::int64_t chunks = layout_.chunks.divisor;
    const std::int64_t needed = divide_up(layout_.end_strip, layout_.panels);
    plan_.slots = std::min(needed, most_blocks(plan_.grid.threads) / chunks);
    if (program_.column_sums > 0 && needed > 1) {
      const std::int64_t resident = resident_blocks(kernel_.function, plan_.grid, device_) / chunks;
      const std::int64_t most = std::clamp<std::int64_t>(resident, 1, ColumnSums::most_slots(program_));
      plan_.slots = divide_up(needed, divide_up(needed, most));
    }
    plan_.grid.blocks = plan_.slots * chunks;
    layout_.round = plan_.slots * layout_.panels;
    const std::int64_t ahead = divide_up(tiles_to_prefetch(program_, tile_, device_), tiling_.tiles * sides_);
    if (plan_.two_reads) return;
    layout_.early = static_cast<int>(ahead);
    layout_.ahead = ahead < layout_.end_strip ? static_cast<int>(ahead) : 0;
    if (program_.column_sums > 0) layout_.ahead = static_cast<int>(layout_.round);
  }

  void size_workspace() {
    plan_.partial_bytes = divide_up(plan_.slots * ColumnSums::slot_bytes(program_), 16) * 16;
    std::int64_t bytes = plan_.partial_bytes;
    if (plan_.two_reads) {
      const std::int64_t strip_bytes = std::int64_t{sizeof(Moments)} * sides_ * tile_.rows();
      const std::int64_t chunks = layout_.chunks.divisor;
      plan_.batch = std::clamp<std::int64_t>(scratch_budget / (strip_bytes * chunks), 1, layout_.end_strip);
      bytes += strip_bytes * (layout_.end_strip + plan_.batch * chunks);
    }
    plan_.workspace_bytes = static_cast<std::size_t>(bytes);
  }

  const Program& program_;
  const Kernel& kernel_;
  const TileShape& tile_;
  const Device& device_;
  bool across_;
  int real_bytes_;
  int widest_ = 1;
  int sides_ = 1;
  RowPlan plan_{};
  RowLayout& layout_ = plan_.layout;
  RowTiling& tiling_ = layout_.tiling;
};

}  // namespace

std::optional<RowPlan> plan_rows(const Program& program, const Kernel& kernel, int threads,
                                 const Device& device) {
  return Planner(program, kernel, device).run(threads);
}

std::optional<RowPlan> plan_block_of_rows(const Program& program, const Kernel& kernel, int threads, int rows,
                                          const Device& device) {
  return Planner(program, kernel, device).run_in_block(threads, rows);
}

}  // namespace epifuse::detail::hip
