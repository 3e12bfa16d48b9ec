// epifuse_bench: registers one Google Benchmark for each variant of each case. docs/benchmarks.md has the
// method.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "reporters.hpp"
#include "runner.hpp"

namespace epifuse::bench {
namespace {

std::string name_of(const Trial& trial) {
  const std::string base = to_string(trial.problem) + "/" + name(trial.variant);
  return trial.configuration.empty() ? base : base + "@" + trial.configuration;
}

class Suite {
 public:
  Suite(Machine& machine, const Settings& settings)
      : machine_(machine), settings_(settings), runner_(machine, settings) {
    for (const Case& problem : settings.cases) {
      for (const Variant variant : settings.variants) add({problem, variant});
      if (problem.operation->is_small_call()) trials_.push_back({problem, Variant::empty});
    }
    for (std::size_t index = settings.resume; index < trials_.size(); ++index) {
      auto* entry = benchmark::RegisterBenchmark(
          name_of(trials_[index]).c_str(), [this, index](benchmark::State& state) { run(state, index); });
      entry->UseManualTime()->Unit(benchmark::kMicrosecond)->Iterations(1);
    }
  }

  [[nodiscard]] int failures() const { return failures_; }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> list(trials_.size());
    std::ranges::transform(trials_, list.begin(), name_of);
    return list;
  }

 private:
  void add(const Trial& trial) {
    trials_.push_back(trial);
    if (!settings_.sweep || !is_path(trial.variant)) return;
    std::vector<std::string> configurations;
    try {
      configurations = runner_.candidates(trial);
    } catch (const std::exception&) {
      return;  // The trial just added meets the same error, and reports it.
    }
    configurations.emplace_back(tuned_configuration);
    for (const std::string& configuration : configurations) {
      trials_.push_back({trial.problem, trial.variant, configuration});
    }
  }

  void run(benchmark::State& state, std::size_t index) {
    const auto stop = [&](const std::string& message) {
      state.SetLabel(message);
      state.SkipWithError(message.c_str());
    };
    if (!machine_.usable()) abandon_at(index);
    try {
      measure(state, trials_[index]);
    } catch (const Unsupported& reason) {
      stop(std::string("skipped: ") + reason.what());
    } catch (const std::exception& error) {
      ++failures_;
      stop(std::string("FAILED: ") + error.what());
    }
  }

  void measure(benchmark::State& state, const Trial& trial) {
    const Case& problem = trial.problem;
    const Batch batch = runner_.prepare(trial);
    double seconds = 0;
    while (state.KeepRunning()) {
      seconds = runner_.seconds_per_call(batch);
      state.SetIterationTime(seconds);
    }
    state.SetLabel(batch.configuration);
    if (!problem.operation->is_small_call()) {
      state.counters["pct_of_copy"] = 100 * runner_.ceiling_seconds(problem) / seconds;
      state.counters["GB_per_s"] = static_cast<double>(runner_.bytes(problem)) / seconds * 1e-9;
    }
    state.counters["scratch_bytes"] = static_cast<double>(batch.scratch_bytes);
    if (problem.operation->is_product()) {
      state.counters["GFLOP_per_s"] =
          2e-9 * static_cast<double>(problem.shape.size()) * static_cast<double>(problem.depth) / seconds;
    }
    state.counters["ns_per_element"] = seconds * 1e9 / static_cast<double>(problem.shape.size());
  }

  /// A device fault spoils every later call of its process, Kokkos' finalisation included.
  [[noreturn]] static void abandon_at(std::size_t index) {
    std::fprintf(stderr, "epifuse_bench: the device has faulted; --resume=%zu runs the rest\n", index);
    std::fflush(nullptr);
    std::_Exit(1);
  }

  Machine& machine_;
  const Settings& settings_;
  Runner runner_;
  std::vector<Trial> trials_;
  int failures_ = 0;
};

int run_program(int argc, char** argv) {
  const std::vector<std::string> command(argv, argv + argc);
  if (std::find(command.begin(), command.end(), "--help") != command.end()) {
    print_usage();
    return 0;
  }
  benchmark::Initialize(&argc, argv);
  const auto kokkos = start_kokkos(argc, argv);
  Settings settings = parse_settings(argc, argv);
  const std::unique_ptr<Machine> machine = make_machine(settings.space);
  complete(settings, machine->memory());

  const std::string title = machine->description() + (settings.cold ? ", cold cache" : ", hot cache");
  benchmark::AddCustomContext("epifuse", title);
  benchmark::AddCustomContext("epifuse_cache_bytes", std::to_string(machine->cache_bytes()));
  Suite suite(*machine, settings);
  TableReporter table(title + ", last level " + std::to_string(machine->cache_bytes()) + " bytes");
  RecordReporter records({{"machine", machine->description()},
                          {"on_device", machine->memory() == Memory::device},
                          {"cache_bytes", machine->cache_bytes()},
                          {"names", suite.names()}});
  benchmark::BenchmarkReporter* reporter = nullptr;
  if (settings.table) reporter = &table;
  if (settings.records) reporter = &records;
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(reporter);
  if (suite.failures() > 0) std::fprintf(stderr, "epifuse_bench: %d failed\n", suite.failures());
  return matched == 0 || suite.failures() > 0 ? 1 : 0;
}

}  // namespace
}  // namespace epifuse::bench

int main(int argc, char** argv) {
  try {
    return epifuse::bench::run_program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "epifuse_bench: %s\n", error.what());
    return 2;
  }
}
