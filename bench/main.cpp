// epifuse_bench: registers one Google Benchmark for each variant of each case. docs/benchmarks.md has the
// method.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "runner.hpp"
#include "table_reporter.hpp"

namespace epifuse::bench {
namespace {

std::string name_of(const Trial& trial) {
  const std::string base = to_string(trial.problem) + "/" + name(trial.variant);
  return trial.configuration.empty() ? base : base + "@" + trial.configuration;
}

class Suite {
 public:
  Suite(Machine& machine, const Settings& settings, std::vector<std::string> command)
      : machine_(machine), settings_(settings), command_(std::move(command)), runner_(machine, settings) {
    for (const Case& problem : settings.cases) {
      for (const Variant variant : settings.variants) add({problem, variant});
      if (problem.operation->is_small_call()) trials_.push_back({problem, Variant::empty});
    }
    for (std::size_t index = settings.resume; index < trials_.size(); ++index) {
      auto* entry = benchmark::RegisterBenchmark(
          name_of(trials_[index]).c_str(), [this, index](benchmark::State& state) { run(state, index); });
      entry->UseManualTime()->Unit(benchmark::kMicrosecond);
      if (settings.quick) entry->Iterations(1);
    }
  }

  [[nodiscard]] int failures() const { return failures_; }

 private:
  void add(const Trial& trial) {
    trials_.push_back(trial);
    if (!settings_.sweep || trial.variant == Variant::onednn) return;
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
    if (!machine_.usable()) restart_at(index);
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
    std::vector<double> samples;
    while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(batch.calls))) {
      samples.push_back(batch.replay(1)[0]);
    }
    const double seconds = batch.seconds_per_call(runner_.least_samples(), samples);
    // Google Benchmark divides by the iterations again, and so reports the median.
    state.SetIterationTime(seconds * static_cast<double>(state.iterations()));
    state.SetLabel(batch.configuration);
    if (!problem.operation->is_small_call()) {
      state.counters["pct_of_copy"] = 100 * runner_.ceiling_seconds(problem) / seconds;
      state.counters["GB_per_s"] = static_cast<double>(runner_.bytes(problem)) / seconds * 1e-9;
    }
    if (problem.operation->is_product()) {
      state.counters["GFLOP_per_s"] =
          2e-9 * static_cast<double>(problem.shape.size()) * static_cast<double>(problem.depth) / seconds;
    }
    state.counters["ns_per_element"] = seconds * 1e9 / static_cast<double>(problem.shape.size());
  }

  /// A device fault spoils every later call of its process, so a new process takes the remaining trials.
  /// Not with JSON, though: the second process would overwrite the first one's, or leave it malformed.
  void restart_at(std::size_t index) const {
    const auto asks_for_json = [](const std::string& word) {
      return word.starts_with("--benchmark_out") || word.starts_with("--benchmark_format");
    };
    if (index <= settings_.resume || std::any_of(command_.begin(), command_.end(), asks_for_json)) return;
    std::vector<std::string> words = command_;
    words.push_back("--resume=" + std::to_string(index));
    std::vector<char*> arguments(words.size() + 1);
    std::transform(words.begin(), words.end(), arguments.begin(),
                   [](std::string& word) { return word.data(); });
    std::fflush(nullptr);
    execvp(arguments[0], arguments.data());
  }

  Machine& machine_;
  const Settings& settings_;
  std::vector<std::string> command_;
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
  Suite suite(*machine, settings, command);
  TableReporter table(settings.resume == 0
                          ? title + ", last level " + std::to_string(machine->cache_bytes()) + " bytes"
                          : "");
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(settings.table ? &table : nullptr);
  if (suite.failures() > 0) std::fprintf(stderr, "epifuse_bench: %d failed\n", suite.failures());
  // A resumed run follows a fault.
  return matched == 0 || suite.failures() > 0 || settings.resume > 0 ? 1 : 0;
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
