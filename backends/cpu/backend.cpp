// Walks the panels and tiles of a Schedule, and shares them out among the threads.
#include <epifuse/backends/cpu/backend.hpp>

#include <epifuse/backends/cpu/interpreter.hpp>

namespace epifuse::detail::cpu {
namespace {

/// The work that repays waking one more thread, in copies of one f32 element within the cache.
constexpr std::int64_t thread_work = 12288;

/// A thread takes at least so many elements, however costly they are.
constexpr std::int64_t least_share = 1024;

/// An activation of a few instructions.
bool is_cheap(Algorithm algorithm) {
  using enum Algorithm;
  constexpr Algorithm cheap[] = {relu, square, abs, linear, clip, clip_v2, hardsigmoid, hardswish, round};
  return std::ranges::find(cheap, algorithm) != std::end(cheap);
}

/// A rough cost of one element, in the same unit.
int cost_of(const Program& program) {
  constexpr int transcendental = 4;
  constexpr int philox = 8;
  int cost = 0;
  for (const Step& step : program.steps()) {
    const Code code = step.code;
    if (code.transform == Transform::functor || (is_builtin(code.transform) && !is_cheap(code.algorithm))) {
      cost += transcendental;
    }
    if (code.op == Op::dropout) cost += philox;
    if (step.reduces_row() || (code.input == Input::tensor && step.operand.is_whole(program.geometry)))
      ++cost;
  }
  return std::max(cost, 1) * (program.wide ? 2 : 1);
}

template <class Real>
struct Job {
  const Program& program;
  const Kernels<Real>& kernels;
  const Schedule schedule;
  double* workspace;
  /// Threads share rows: the workspace has each chunk's statistics.
  bool split = false;

  /// The pieces into which threads may cut the columns.
  std::int64_t slices() const { return program.reduction < 0 || split ? schedule.chunks : 1; }

  double* sums(std::int64_t part) const { return workspace + part * program.column_sums * schedule.columns; }

  double* statistics(std::int64_t panel, std::int64_t chunk) const {
    return workspace + schedule.sum_doubles(program) +
           (panel * schedule.chunks + chunk) * partial_arrays * schedule.panel_rows;
  }
};

/// One thread's share of a Job, with all of its buffers.
template <class Real>
class Worker {
 public:
  explicit Worker(const Job<Real>& job)
      : job_(job),
        program_(job.program),
        schedule_(job.schedule),
        transfer_(program_.geometry, job.kernels),
        rows_(program_, schedule_, job.kernels, transfer_),
        interpreter_(program_, schedule_, job.kernels, transfer_, rows_) {}

  /// A unit is one chunk of one panel.
  void measure_chunks(Range units) {
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t index = unit / schedule_.chunks;
      const std::int64_t chunk = unit % schedule_.chunks;
      open(index);
      measure(chunk, job_.statistics(index, chunk));
    }
  }

  /// A unit is one slice of one part.
  void run_parts(Range units) {
    const std::int64_t slices = job_.slices();
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t part = slices == 1 ? unit : unit / slices;
      const Range columns = slices == 1 ? Range{0, schedule_.columns} : schedule_.chunk(unit % slices);
      Range panels = {part, part + 1};
      if (program_.column_sums > 0) {
        panels = share(schedule_.panels, schedule_.parts, part);
        pass_.sums = job_.sums(part);
        for (int sum = 0; sum < program_.column_sums; ++sum) {
          double* totals = pass_.sums + sum * schedule_.columns;
          std::fill(totals + columns.begin, totals + columns.end, 0.0);
        }
      }
      for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) run_panel(panel, columns);
    }
    if (schedule_.streams) job_.kernels.fence();
  }

  /// A unit is `sum_columns` columns. The parts are added in order, into the first.
  void store_sums(Range units) {
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t column = unit * sum_columns;
      const auto count = static_cast<int>(std::min<std::int64_t>(sum_columns, schedule_.columns - column));
      const Tile tile = schedule_.tile({0, 0, 1}, column, count);
      std::int64_t at = column;
      for (const Step& step : program_.steps()) {
        if (step.code.op != Op::column_sum) continue;
        double* totals = job_.sums(0) + at;
        for (std::int64_t part = 1; part < schedule_.parts; ++part) {
          const double* terms = job_.sums(part) + at;
          for (int i = 0; i < count; ++i) totals[i] += terms[i];
        }
        if ((step.mode & add_to_output) != 0) {
          transfer_.read(step.code.type, step.operand, tile, values_.data);
          job_.kernels.accumulate(count, values_.data, totals);
        }
        std::copy_n(totals, count, values_.data);
        transfer_.write(step.code.type, step.operand, tile, {values_.data, tile.extent.width});
        at += schedule_.columns;
      }
    }
  }

  static constexpr int sum_columns = 512;

 private:
  void open(std::int64_t index) {
    panel_ = schedule_.panel(index);
    rows_.open(panel_);
    pass_.opens_panel = true;
  }

  Frame<Real> frame_at(std::int64_t column) {
    const Tile tile = schedule_.tile(panel_, column);
    if (!schedule_.held) {
      const int room = schedule_.one_loop ? held_capacity / 2 : tile_capacity<Real>;
      return {tile, column, values_.data, values_.data + room + max_lanes};
    }
    // Whole vectors may overrun a tile, so the first pass goes upwards and the second leaves other tiles
    // alone.
    Real* values = values_.data + column * panel_.rows;
    return {tile, column, values, values + held_capacity / 2 + max_lanes};
  }

  void run_steps(int first, int last, Frame<Real>& frame, bool writes) {
    pass_.writes = writes;
    interpreter_.run(first, last, frame, pass_);
    pass_.opens_panel = false;
  }

  void run_panel(std::int64_t index, Range columns) {
    open(index);
    const int reduction = program_.reduction;
    if (reduction >= 0 && !schedule_.whole_rows()) reduce_rows(index);
    int tile = 0;
    for (std::int64_t column = columns.begin; column < columns.end; column += schedule_.tile_columns) {
      Frame<Real> frame = frame_at(column);
      if (schedule_.held) {
        frame.v = {held_[tile].data, held_[tile].pitch};
        ++tile;
      }
      run_steps(schedule_.held ? reduction : 0, program_.count, frame, true);
    }
  }

  /// The order of merging is the same whoever measured the chunks.
  void reduce_rows(std::int64_t index) {
    double totals[partial_arrays * max_panel_rows];
    double found[partial_arrays * max_panel_rows];
    Partial total = {0, totals};
    for (std::int64_t chunk = 0; chunk < schedule_.chunks; ++chunk) {
      if (!job_.split) measure(chunk, found);
      const Range columns = schedule_.chunk(chunk);
      rows_.merge_into(total,
                       {columns.end - columns.begin, job_.split ? job_.statistics(index, chunk) : found});
    }
    rows_.conclude(total);
  }

  void measure(std::int64_t chunk, double* out) {
    const Range columns = schedule_.chunk(chunk);
    Partial partial = {0, out};
    int tile = 0;
    for (std::int64_t column = columns.begin; column < columns.end; column += schedule_.tile_columns) {
      Frame<Real> frame = frame_at(column);
      run_steps(0, program_.reduction, frame, schedule_.held);
      rows_.reduce_into(partial, frame.tile.extent, frame.v, frame.h());
      if (schedule_.held) held_[tile++] = {frame.v.data, frame.v.pitch};
    }
  }

  static constexpr int held_capacity = held_bytes / sizeof(Real);

  const Job<Real>& job_;
  const Program& program_;
  const Schedule& schedule_;
  Panel panel_ = {};
  Pass pass_ = {};
  Transfer<Real> transfer_;
  Rows<Real> rows_;
  Interpreter<Real> interpreter_;
  Lines<const Real> held_[max_held_tiles];
  Buffer<Real, held_capacity + max_lanes> values_;
};

/// Calls `Phase` for contiguous ranges of the units, on as many threads as the work repays.
template <auto Phase, class Real>
void spread(const Job<Real>& job, const Threads& threads, std::int64_t thread_count, std::int64_t units) {
  struct Shares {
    const Job<Real>& job;
    std::int64_t units;
    std::int64_t tasks;
  };
  const Threads::Task task = [](const void* data, std::int64_t index) {
    const auto& shares = *static_cast<const Shares*>(data);
    Worker<Real> worker(shares.job);
    (worker.*Phase)(share(shares.units, shares.tasks, index));
  };
  const Shares shares = {job, units, std::min(thread_count, units)};
  if (shares.tasks == 1) return task(&shares, 0);
  threads.spread(threads.context, shares.tasks, task, &shares);
}

template <class Real>
void run_as(const Program& program, const Kernels<Real>& kernels, const Threads& threads, void* workspace) {
  const auto threads_for = [&](std::int64_t elements, int cost) -> std::int64_t {
    const std::int64_t repaid = elements / least_share * cost / (thread_work / least_share);
    return repaid < 2 ? 1 : std::clamp<std::int64_t>(threads.count(threads.context), 1, repaid);
  };
  const std::int64_t size = program.geometry.size();
  const std::int64_t count = size < 2 * least_share ? 1 : threads_for(size, cost_of(program));
  Job<Real> job = {program, kernels, Schedule(program, count), static_cast<double*>(workspace)};
  const Schedule& schedule = job.schedule;
  // Sharing a row costs the second pass its cache, so whole rows are preferred while they keep threads busy.
  job.split = schedule.splittable && schedule.parts < 4 * count && schedule.parts % count != 0;
  if (job.split)
    spread<&Worker<Real>::measure_chunks>(job, threads, count, schedule.panels * schedule.chunks);
  spread<&Worker<Real>::run_parts>(job, threads, count, schedule.parts * job.slices());
  if (program.column_sums == 0) return;
  spread<&Worker<Real>::store_sums>(job, threads, threads_for(schedule.sum_doubles(program), 1),
                                    (schedule.columns - 1) / Worker<Real>::sum_columns + 1);
}

}  // namespace

std::size_t workspace_bytes(const Program& program) {
  if (program.geometry.orientation == Orientation::none) return 0;
  const Schedule schedule(program, 1);
  return static_cast<std::size_t>(schedule.sum_doubles(program) + schedule.statistic_doubles()) *
         sizeof(double);
}

void run(const Program& program, int instruction_set, const Threads& threads, void* workspace) {
  const KernelSet& kernels = kernels_for(instruction_set);
  if (program.wide) {
    run_as(program, kernels.f64, threads, workspace);
  } else {
    run_as(program, kernels.f32, threads, workspace);
  }
}

}  // namespace epifuse::detail::cpu
