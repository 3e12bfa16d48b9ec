// Walks the panels and tiles of a Schedule, and shares them out among the threads.
#include <epifuse/backends/cpu/backend.hpp>

#include <epifuse/backends/cpu/interpreter.hpp>
#include <epifuse/backends/cpu/lone_run.hpp>

namespace epifuse::detail::cpu {
namespace {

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

  /// The tiles of a batch, from column `first` on, keep their values side by side. So do all of a held panel.
  Frame<Real> frame_at(std::int64_t column, std::int64_t first) {
    const Tile tile = schedule_.tile(panel_, column);
    if (!schedule_.held && schedule_.batch_columns == 0) {
      const int room = schedule_.one_loop ? held_capacity / 2 : tile_capacity<Real>;
      return {tile, column, values_.data, values_.data + room + max_lanes};
    }
    // Whole vectors may overrun a tile, so the first pass goes upwards and the second leaves other tiles
    // alone.
    Real* values = values_.data + (schedule_.held ? column : column - first) * panel_.rows;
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
      Frame<Real> frame = frame_at(column, column);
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
    const int batch = std::max(schedule_.batch_columns, schedule_.tile_columns);
    int tile = 0;
    for (std::int64_t first = columns.begin; first < columns.end; first += batch) {
      const std::int64_t end = std::min(first + batch, columns.end);
      Frame<Real> frame = {};
      for (std::int64_t column = first; column < end; column += schedule_.tile_columns) {
        frame = frame_at(column, first);
        run_steps(0, program_.reduction, frame, schedule_.held);
        if (schedule_.batch_columns > 0) frame.move_to_buffer(job_.kernels);
        if (schedule_.held) held_[tile++] = {frame.v.data, frame.v.pitch};
      }
      if (schedule_.batch_columns > 0) {
        frame = frame_at(first, first);
        frame.tile.extent.lines = static_cast<int>(end - first);
        frame.v = {frame.values, panel_.rows};
      }
      rows_.reduce_into(partial, frame.tile.extent, frame.v, frame.h());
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
  cpu::spread(threads, thread_count, units, [&job](Range range) {
    Worker<Real> worker(job);
    (worker.*Phase)(range);
  });
}

template <class Real>
void run_as(const Program& program, const Kernels<Real>& kernels, const Threads& threads, void* workspace) {
  const std::int64_t count = threads_for(threads, program);
  Job<Real> job = {program, kernels, Schedule(program, count), static_cast<double*>(workspace)};
  const Schedule& schedule = job.schedule;
  // Sharing a row costs the second pass its cache, so whole rows are preferred while they keep threads busy.
  job.split = schedule.splittable && schedule.parts < 4 * count && schedule.parts % count != 0;
  if (job.split)
    spread<&Worker<Real>::measure_chunks>(job, threads, count, schedule.panels * schedule.chunks);
  spread<&Worker<Real>::run_parts>(job, threads, count, schedule.parts * job.slices());
  if (program.column_sums == 0) return;
  spread<&Worker<Real>::store_sums>(job, threads, threads_for(threads, schedule.sum_doubles(program), 1),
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
  if (run_if_lone(program, kernels, threads)) return;
  if (program.wide) {
    run_as(program, kernels.f64, threads, workspace);
  } else {
    run_as(program, kernels.f32, threads, workspace);
  }
}

}  // namespace epifuse::detail::cpu
