// Chooses a row kernel's panels, chunks and grid. The order of a row's sums follows from the row's length,
// the tile and the device, and from alignment unless the program is reproducible; never from the number of
// rows along the lines.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/cluster.hpp>
#include <epifuse/core/tile/column_sums.hpp>

namespace epifuse::detail::hip {
namespace {

int knob(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoi(text) : usual;
}  // TEMP

int power_above(std::int64_t count) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

class Planner {
 public:
  Planner(const Program& program, const Kernel& kernel, const Device& device)
      : program_(program),
        geometry_(program.geometry),
        kernel_(kernel),
        tile_(kernel.tile),
        device_(device),
        across_(geometry_.orientation == Orientation::across),
        real_bytes_(program.wide ? 8 : 4) {}

  std::optional<RowPlan> run(int threads) {
    if (!across_ && geometry_.depth > 1) return {};
    layout_.columns = geometry_.columns();
    layout_.weight = 1 / static_cast<double>(layout_.columns);
    layout_.short_weight = static_cast<float>(layout_.weight);
    layout_.column_sums = program_.column_sums;
    if (!across_ && !tile_.packed && !program_.reproducible) layout_.peel = Peel::of(program_, tile_.width);
    // The tiles that a row needs.
    const std::int64_t tiles =
        divide_up(across_ ? layout_.columns : layout_.peel.packs(layout_.columns, tile_.width), tile_.packs);

    int largest = max_threads;
    while (largest >= 2 * device_.wave && shared_bytes(largest, 32) > device_.shared_bytes) largest /= 2;
    if (largest < 2 * device_.wave) return {};
    choose_sides(tiles, largest);
    choose_chunks(tiles, largest);
    if (plan_.two_reads && tile_.packed) return {};
    const int span = layout_.group * sides_;
    const bool shares_block = span <= device_.wave;
    layout_.panel_bits = shares_block ? std::countr_zero(static_cast<unsigned>(span)) : 30;
    plan_.any_block_size = shares_block && program_.column_sums == 0;
    plan_.grid.threads = shares_block ? std::min(threads, largest) : span;
    plan_.panels = plan_.grid.threads / span;
    layout_.exchange_size =
        shares_block ? 0 : exchange_size(span, sides_, layout_.clustered ? plan_.grid.cluster : 0);
    plan_.grid.shared_bytes = layout_.exchange_size * real_bytes_ + accumulator_bytes(plan_.grid.threads);

    layout_.strips_per_line =
        Divider::by(across_ ? divide_up(geometry_.inner, std::int64_t{sides_} * tile_.width) : 1);
    layout_.end_strip = geometry_.outer / geometry_.depth * layout_.strips_per_line.divisor;
    if (layout_.chunks.divisor > most_blocks(plan_.grid.threads)) return {};
    choose_slots();
    size_workspace();
    return plan_;
  }

 private:
  /// The values that reductions exchange, rounded up so that what follows is aligned.
  int exchange_size(int threads, int sides, int blocks) const {
    const int pitch = across_ ? sides * 2 * tile_.width : 2;
    return static_cast<int>(divide_up(std::int64_t{1 + threads / device_.wave + 2 * blocks} * pitch, 4) * 4 +
                            Mailbox::bytes / real_bytes_);
  }

  std::int64_t accumulator_bytes(int threads) const {
    return std::int64_t{threads} * program_.column_sums * tile_.packs * (across_ ? 1 : tile_.width) *
           real_bytes_;
  }

  std::int64_t shared_bytes(int threads, int sides) const {
    return exchange_size(threads, sides, device_.cluster > 1 ? device_.cluster : 0) * real_bytes_ +
           accumulator_bytes(threads);
  }

  bool reduces() const { return program_.reduction >= 0; }

  /// Asked only when it matters, since it costs a call into the runtime.
  int cluster_limit() const {
    return device_.cluster > 1 && has_clusters(kernel_.function) ? device_.cluster : 1;
  }

  /// Across the lines, wider strips make longer contiguous accesses, and narrower ones let a longer row stay
  /// on chip.
  void choose_sides(std::int64_t tiles, int largest) {
    if (!across_) return;
    const int packs = power_above(std::min<std::int64_t>(divide_up(geometry_.inner, tile_.width), 32));
    const int usual = knob("EF_SIDES", 8);
    sides_ = std::min(packs, std::max(usual, 32 / power_above(std::min<std::int64_t>(tiles, 32))));
    if (!reduces()) {
      sides_ = packs;
    } else if (tiles * sides_ > largest) {
      const std::int64_t on_chip = std::int64_t{largest} * cluster_limit();
      const int least = knob("EF_LEAST", 4);
      if (tiles * least <= on_chip) {
        while (tiles * sides_ > on_chip) sides_ /= 2;
      }
    }
    layout_.side_bits = std::countr_zero(static_cast<unsigned>(sides_));
  }

  void choose_chunks(std::int64_t tiles, int largest) {
    const std::int64_t threads = tiles * sides_;
    const int usual = std::min(largest, knob("EF_CHUNK", 256));
    std::int64_t chunks = 1;
    if (threads > (reduces() ? std::min(largest, knob("EF_SINGLE", 512)) : usual)) {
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
    // Two threads or more a row keep each access to whole sectors.
    if (!across_ && layout_.group == 1 && layout_.columns > tile_.width) layout_.group = 2;
    if (!across_) layout_.group = std::max(layout_.group, std::min(knob("EF_GROUP", 1), device_.wave));
    layout_.chunks = Divider::by(divide_up(tiles, layout_.group));
    if (layout_.clustered) plan_.grid.cluster = static_cast<int>(layout_.chunks.divisor);
  }

  void choose_slots() {
    const std::int64_t chunks = layout_.chunks.divisor;
    const std::int64_t needed = divide_up(layout_.end_strip, plan_.panels);
    plan_.slots = std::min(needed, most_blocks(plan_.grid.threads) / chunks);
    if (program_.column_sums > 0) {
      const std::int64_t resident = resident_blocks(kernel_.function, plan_.grid, device_) / chunks;
      const std::int64_t most = std::clamp<std::int64_t>(resident, 1, ColumnSums::most_slots(program_));
      if (needed > most) {
        // A round of whole packs' worth of rows brings each panel back to the same lead.
        const int unit = layout_.peel.step != 0 && most >= tile_.width ? tile_.width : 1;
        const std::int64_t rounds = divide_up(needed, most / unit * unit);
        plan_.slots = divide_up(divide_up(needed, rounds), unit) * unit;
        if (plan_.slots * plan_.panels * layout_.peel.step % tile_.width != 0) layout_.peel = {};
      }
    }
    plan_.grid.blocks = plan_.slots * chunks;
    layout_.round = plan_.slots * plan_.panels;
  }

  void size_workspace() {
    plan_.partial_bytes = divide_up(plan_.slots * ColumnSums::slot_bytes(program_), 16) * 16;
    std::int64_t bytes = plan_.partial_bytes;
    if (plan_.two_reads) {
      const std::int64_t strip_bytes = std::int64_t{sizeof(Moments)} * (across_ ? sides_ * tile_.width : 1);
      const std::int64_t chunks = layout_.chunks.divisor;
      plan_.batch = std::clamp<std::int64_t>(scratch_budget / (strip_bytes * chunks), 1, layout_.end_strip);
      bytes += strip_bytes * (layout_.end_strip + plan_.batch * chunks);
    }
    plan_.workspace_bytes = static_cast<std::size_t>(bytes);
  }

  const Program& program_;
  const Geometry& geometry_;
  const Kernel& kernel_;
  const TileShape& tile_;
  const Device& device_;
  bool across_;
  std::int64_t real_bytes_;
  int sides_ = 1;
  RowPlan plan_{};
  RowLayout& layout_ = plan_.layout;
};

}  // namespace

std::optional<RowPlan> plan_rows(const Program& program, const Kernel& kernel, int threads,
                                 const Device& device) {
  return Planner(program, kernel, device).run(threads);
}

}  // namespace epifuse::detail::hip
