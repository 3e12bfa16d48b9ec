// The command line.
#pragma once

#include <string>
#include <vector>

#include "case.hpp"

namespace epifuse::bench {

enum class Variant : std::uint8_t { automatic, kokkos, runtime, onednn, empty };

const char* name(Variant variant);

struct Settings {
  /// A case with no shape takes the machine's default, from `complete`.
  std::vector<Case> cases;
  std::vector<Variant> variants;
  Memory space = Memory::any;
  bool cold = true;
  bool quick = false;
  bool table = false;
  bool sweep = false;
  /// The number of benchmarks to pass over, when the program has restarted itself after a device fault.
  std::size_t resume = 0;
};

/// Takes what Google Benchmark and Kokkos left. Throws std::invalid_argument, naming the flag and the value.
Settings parse_settings(int argc, char** argv);

/// Fills in what depends on the machine: the default suite, shapes and variants.
void complete(Settings& settings, Memory memory);

void print_usage();

}  // namespace epifuse::bench
