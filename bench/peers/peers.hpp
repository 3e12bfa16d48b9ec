// Other libraries' forms of the benchmark's operations. Each function gives the ordinary ways to run a case
// on these sets of tensors, and throws Unsupported if there is none. The build defines EPIFUSE_BENCH_ONEDNN,
// EPIFUSE_BENCH_CUBLASLT and EPIFUSE_BENCH_CUDNN as 1 for those that it has, and as 0 for the rest.
#pragma once

#include "machine.hpp"

namespace epifuse::bench {

/// One way to run a case; call number i uses set i of the tensors.
struct Implementation {
  std::string configuration;
  Calls calls;
};
using Implementations = std::vector<Implementation>;

Implementations bind_onednn(const Case& problem, const std::vector<Buffers>& sets);

/// A product with cuBLASLt's own epilogue. With `split` that takes the first steps only, and one pass of
/// epifuse over the destination does the rest.
Implementations bind_cublaslt(Machine& machine, const Case& problem, const std::vector<Buffers>& sets,
                              bool split);

Implementations bind_cudnn(Machine& machine, const Case& problem, const std::vector<Buffers>& sets);

}  // namespace epifuse::bench
