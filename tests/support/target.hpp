// The ways this build can run a pipeline, behind an interface without Kokkos, so that the tests compile as
// plain C++ even in a GPU build.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <epifuse/ops/options.hpp>
#include <epifuse/ops/pipeline.hpp>

namespace epifuse::test {

struct Target {
  std::string name;
  bool gpu = false;
  /// Its `configuration` is left empty: a view could not outlive a copy of the target.
  Options options = {};
  std::string configuration = {};
  /// If present, the target's own arena.
  Workspace block = {};

  Options all_options() const {
    Options all = options;
    all.configuration = configuration;
    return all;
  }
};

/// Initialises and finalises Kokkos.
class Runtime {
 public:
  Runtime();
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
};

/// On the host, the Kokkos kernel and the fast path on each instruction set; on a GPU, both paths with and
/// without specialised kernels. EPIFUSE_TEST_TARGETS keeps those whose name contains its value.
const std::vector<Target>& targets();

/// Whether the configuration is one of the CPU's instruction sets, each of which is a target.
bool is_instruction_set(const std::string& configuration);

/// Memory of the target's space, aligned to 64 bytes. There is one block a space, which the next call reuses.
std::byte* arena(const Target& target, std::size_t bytes);

/// Both wait for the work before them.
void upload(const Target& target, void* to, const void* from, std::size_t bytes);
void download(const Target& target, void* to, const void* from, std::size_t bytes);

Workspace make_workspace(const Target& target, std::size_t bytes);

/// The arguments of one call. The destination may be absent.
struct Arguments {
  Tensor source;
  Chain chain;
  Tensor destination;
  /// If present, the pipeline starts with matmul(source, factor).
  Tensor factor = {};

  /// Returns `function(pipeline)`.
  template <class Function>
  auto with_pipeline(const Function& function) const {
    return factor.present() ? function(matmul(source, factor) | chain) : function(source | chain);
  }
};

void run(const Target& target, const Arguments& arguments);
Route explain(const Target& target, const Arguments& arguments);

}  // namespace epifuse::test
