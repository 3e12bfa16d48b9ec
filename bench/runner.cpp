#include "runner.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>

#include <epifuse/core/tuner.hpp>

#include "verify.hpp"

namespace epifuse::bench {
namespace {

Options options_of(Variant variant) {
  Options options;
  if (variant == Variant::kokkos) options.path = Path::kokkos;
  options.specialize = variant != Variant::interpreted;
  return options;
}

/// What the calls of one trial share; Options points into it.
struct Bound {
  std::vector<Launch> launches;
  std::string configuration;
  Workspace workspace;
  Tuner tuner;
  Options options;
};

std::size_t workspace_bytes(const Launch& launch, Options options, bool for_every_candidate) {
  const Route route = launch.explain(options);
  std::size_t bytes = route.workspace_bytes;
  if (!for_every_candidate) return bytes;
  for (const std::string& candidate : route.candidates) {
    options.configuration = candidate;
    bytes = std::max(bytes, launch.explain(options).workspace_bytes);
  }
  return bytes;
}

std::string describe_choice(const Bound& bound) {
  const Route route = bound.launches[0].explain(bound.options);
  const std::vector<TuningEntry> tuned = bound.tuner.entries();
  const std::string& configuration = tuned.empty() ? route.configuration : tuned[0].configuration;
  const std::string path = route.path == Path::fast ? "fast" : "kokkos";
  return configuration.empty() || configuration == path ? path : path + ":" + configuration;
}

}  // namespace

double Batch::seconds_per_call(double seconds, int least) const {
  constexpr double most = 1000;
  std::vector<double> samples =
      replay(std::max(static_cast<int>(std::min(seconds / pilot_seconds, most)), least) | 1);
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2] / static_cast<double>(calls);
}

std::size_t Runner::set_count(std::size_t bytes) const {
  constexpr std::size_t cache_multiple = 4;
  constexpr std::size_t most_sets = 512;
  if (!settings_.cold) return 1;
  return std::clamp<std::size_t>((cache_multiple * cache_bytes_ + bytes - 1) / bytes, 1, most_sets);
}

std::vector<std::string> Runner::candidates(const Trial& trial) {
  require_valid(trial.problem);
  const Buffers buffers = arena_.place(trial.problem, 1)[0];
  return interfaces_.bind(trial.variant, trial.problem, buffers)
      .explain(options_of(trial.variant))
      .candidates;
}

void Runner::check(const Case& problem, const Buffers& buffers, const Calls& calls) {
  for (const Slot slot : problem.operation->slots()) {
    if (is_output(slot)) machine_.poison(buffers[slot].data, buffers.at(slot).span_bytes);
  }
  calls(0);
  machine_.wait();
  verify(machine_, problem, buffers);
}

Batch Runner::make_batch(const Calls& calls, std::size_t sets, bool host_time) {
  constexpr double batch_seconds = 1e-3;
  // A graph must hold whole rotations. The host warms up with one; then each batch continues the last.
  const bool graph = !host_time && machine_.memory() == Memory::device;
  const std::size_t unit = graph ? sets : 1;
  const auto next = std::make_shared<std::size_t>(0);
  const Calls rotating = [calls, sets, next](std::size_t /*call*/) {
    calls(*next);
    if (++*next == sets) *next = 0;
  };
  // The cache hardly matters to an op that needs longer than this for one rotation.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  for (std::size_t set = 1; set < sets && !graph && std::chrono::steady_clock::now() < deadline; ++set)
    rotating(set);
  const auto record = [&](std::size_t units) {
    const std::size_t count = units * unit;
    return Batch{calls,
                 host_time ? record_host_time(machine_, rotating, count) : machine_.record(rotating, count),
                 count};
  };
  // A single short call is mostly the clock's overhead, so a second pilot follows.
  Batch batch = record(1);
  for (int pilot = 0;; ++pilot) {
    batch.pilot_seconds = std::max(batch.replay(1)[0], 1e-8);
    if (batch.pilot_seconds > batch_seconds / 2 || pilot == 2) break;
    batch =
        record(batch.calls / unit * static_cast<std::size_t>(std::ceil(batch_seconds / batch.pilot_seconds)));
  }
  return batch;
}

Batch Runner::prepare_epifuse(const Trial& trial, const std::vector<Buffers>& sets) {
  const auto bound = std::make_shared<Bound>();
  for (const Buffers& buffers : sets)
    bound->launches.push_back(interfaces_.bind(trial.variant, trial.problem, buffers));
  const bool tuned = trial.configuration == tuned_configuration;
  bound->options = options_of(trial.variant);
  if (!tuned) bound->options.configuration = bound->configuration = trial.configuration;
  if (const std::size_t scratch = workspace_bytes(bound->launches[0], bound->options, tuned); scratch > 0) {
    bound->workspace = arena_.workspace(scratch);
    bound->options.workspace = &bound->workspace;
  }
  if (tuned) bound->options.tuner = &bound->tuner;

  const Calls calls = [bound](std::size_t set) { bound->launches[set].run(bound->options); };
  check(trial.problem, sets[0], calls);
  Batch batch = make_batch(calls, sets.size(), trial.problem.operation->is_small_call());
  batch.configuration = describe_choice(*bound);
  batch.scratch_bytes = bound->workspace.bytes;
  return batch;
}

Implementations Runner::bind_other(const Trial& trial, const std::vector<Buffers>& sets) {
  const Case& problem = trial.problem;
  if constexpr (EPIFUSE_BENCH_ONEDNN) {
    if (trial.variant == Variant::onednn) return bind_onednn(problem, sets);
  }
  if constexpr (EPIFUSE_BENCH_CUBLASLT) {
    if (trial.variant == Variant::cublaslt || trial.variant == Variant::split)
      return bind_cublaslt(machine_, problem, sets, trial.variant == Variant::split);
  }
  if constexpr (EPIFUSE_BENCH_CUDNN) {
    if (trial.variant == Variant::cudnn) return bind_cudnn(machine_, problem, sets);
  }
  return {{"a kernel a step",
           [this, problem, sets](std::size_t set) { machine_.run_unfused(problem, sets[set]); }}};
}

Batch Runner::prepare_other(const Trial& trial, const std::vector<Buffers>& sets) {
  const Implementations ways = bind_other(trial, sets);
  Batch best;
  double best_seconds = std::numeric_limits<double>::infinity();
  for (const Implementation& way : ways) {
    // A peer that rounds between its passes, or approximates coarsely, is still the one to beat.
    std::string remark;
    try {
      check(trial.problem, sets[0], way.calls);
    } catch (const WrongResult& difference) {
      remark = std::string(", differs: ") + difference.what();
    }
    Batch batch = make_batch(way.calls, sets.size(), trial.problem.operation->is_small_call());
    if (batch.pilot_seconds > 10 * best_seconds * static_cast<double>(batch.calls)) continue;
    batch.configuration = way.configuration + remark;
    if (const double seconds = ways.size() > 1 ? batch.seconds_per_call(0, 3) : 0; seconds < best_seconds) {
      best_seconds = seconds;
      best = std::move(batch);
    }
  }
  return best;
}

Batch Runner::prepare(const Trial& trial) {
  const Case& problem = trial.problem;
  require_valid(problem);
  if (trial.variant == Variant::empty) {
    Batch batch = make_batch([this](std::size_t /*set*/) { machine_.launch_empty_kernel(); }, 1, true);
    batch.configuration = "Kokkos::parallel_for";
    return batch;
  }
  const auto sets = arena_.place(problem, problem.operation->is_small_call() ? 1 : set_count(bytes(problem)));
  return is_epifuse(trial.variant) ? prepare_epifuse(trial, sets) : prepare_other(trial, sets);
}

double Runner::ceiling_seconds(const Case& problem) {
  const std::size_t total = bytes(problem);
  // Sizes within 2% of each other share a measurement, and each takes it at its own size.
  const std::size_t half = round_up((total + 1) / 2, std::max<std::size_t>(16, std::bit_floor(total) / 128));
  if (!ceilings_.contains(half)) {
    const std::size_t sets = set_count(total);
    const std::byte* from = arena_.inputs(problem.type, Range::both_signs, sets * half);
    std::byte* to = arena_.outputs(sets * half);
    const auto seconds = [&](Copy how) {
      const Calls calls = [&](std::size_t set) {
        machine_.copy(how, to + set * half, from + set * half, half);
      };
      calls(0);
      return seconds_per_call(make_batch(calls, sets));
    };
    ceilings_[half] = std::min(seconds(Copy::library), seconds(Copy::kernel)) / static_cast<double>(2 * half);
  }
  return ceilings_[half] * static_cast<double>(total);
}

}  // namespace epifuse::bench
