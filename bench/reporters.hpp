// The reports of --table and --records: one line a benchmark, written as soon as it ends.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdio>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

namespace epifuse::bench {

/// Google Benchmark keeps a skipped run's message in a member whose name depends on its version, so the label
/// of a run without figures holds the message too.
inline bool has_figures(const benchmark::BenchmarkReporter::Run& run) {
  return run.counters.contains("ns_per_element");
}

class TableReporter : public benchmark::BenchmarkReporter {
 public:
  explicit TableReporter(std::string title) : title_(std::move(title)) {}

  bool ReportContext(const Context& /*context*/) override {
    std::printf("# %s\n", title_.c_str());
    print_name("# op/shape/dtype/layout/variant");
    std::printf("%-20s %9s %6s %5s\n", "configuration", "us", "GB/s", "%copy");
    return std::fflush(stdout) == 0;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Aggregate) continue;
      print_name(run.run_name.function_name);
      print_result(run);
    }
    std::fflush(stdout);
  }

 private:
  static void print_name(const std::string& name) {
    std::istringstream fields(name);
    for (const int width : {18, 15, 5, 6, 11}) {
      std::string field;
      std::getline(fields, field, '/');
      std::printf("%-*s ", width, field.c_str());
    }
  }

  static void print_result(const Run& run) {
    if (!has_figures(run)) {
      std::printf("%s\n", run.report_label.c_str());
      return;
    }
    const double microseconds = run.GetAdjustedRealTime();
    std::printf("%-20s %9.*f", run.report_label.c_str(), microseconds < 10 ? 3 : 2, microseconds);
    if (run.counters.contains("pct_of_copy")) {
      std::printf(" %6.1f %5.1f", run.counters.at("GB_per_s").value, run.counters.at("pct_of_copy").value);
    }
    std::printf("\n");
  }

  std::string title_;
};

class RecordReporter : public benchmark::BenchmarkReporter {
 public:
  /// `head` is the first line.
  explicit RecordReporter(nlohmann::json head) : head_(std::move(head)) {}

  bool ReportContext(const Context& /*context*/) override { return print(head_); }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Aggregate) continue;
      nlohmann::json record = {{"name", run.run_name.function_name}, {"label", run.report_label}};
      if (has_figures(run)) record["microseconds"] = run.GetAdjustedRealTime();
      for (const auto& [name, counter] : run.counters) record[name] = counter.value;
      print(record);
    }
  }

 private:
  static bool print(const nlohmann::json& record) {
    return std::puts(record.dump().c_str()) >= 0 && std::fflush(stdout) == 0;
  }

  nlohmann::json head_;
};

}  // namespace epifuse::bench
