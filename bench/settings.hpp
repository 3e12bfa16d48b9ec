// The command line.
#pragma once

#include <string>
#include <vector>

#include "case.hpp"
#include "variants.hpp"

namespace epifuse::bench {

struct Settings {
  /// A case with no shape takes the machine's default, from `complete`.
  std::vector<Case> cases;
  /// As given, and as `complete` finds them for the machine.
  std::vector<std::string> variant_names;
  std::vector<Variant> variants;
  Memory space = Memory::any;
  bool cold = true;
  bool quick = false;
  bool table = false;
  bool records = false;
  bool sweep = false;
  /// The number of benchmarks to pass over, to go on after a run that stopped.
  std::size_t resume = 0;
};

/// Takes what Google Benchmark and Kokkos left. Throws std::invalid_argument, naming the flag and the value.
Settings parse_settings(int argc, char** argv);

/// Fills in what depends on the machine: the default suite, shapes and variants.
void complete(Settings& settings, Memory memory);

void print_usage();

}  // namespace epifuse::bench
