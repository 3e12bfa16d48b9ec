// The report of --table: one short line a benchmark, written as soon as it ends.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace epifuse::bench {

class TableReporter : public benchmark::BenchmarkReporter {
 public:
  /// An empty title also leaves out the column heads.
  explicit TableReporter(std::string title) : title_(std::move(title)) {}

  bool ReportContext(const Context& /*context*/) override {
    if (title_.empty()) return true;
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
    for (const int width : {18, 15, 5, 6, 7}) {
      std::string field;
      std::getline(fields, field, '/');
      std::printf("%-*s ", width, field.c_str());
    }
  }

  static void print_result(const Run& run) {
    // Google Benchmark keeps a skipped run's message in a member whose name depends on its version, so a
    // run's label holds the message too.
    if (!run.counters.contains("ns_per_element")) {
      std::printf("%s\n", run.report_label.c_str());
      return;
    }
    std::string configuration = run.report_label;
    std::replace(configuration.begin(), configuration.end(), ' ', '_');
    const double microseconds = run.GetAdjustedRealTime();
    std::printf("%-20s %9.*f", configuration.c_str(), microseconds < 10 ? 3 : 2, microseconds);
    if (run.counters.contains("pct_of_copy")) {
      std::printf(" %6.1f %5.1f", run.counters.at("GB_per_s").value, run.counters.at("pct_of_copy").value);
    }
    std::printf("\n");
  }

  std::string title_;
};

}  // namespace epifuse::bench
