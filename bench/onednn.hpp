// oneDNN as a peer on the CPU.
#pragma once

#include "machine.hpp"

namespace epifuse::bench {

#if defined(EPIFUSE_BENCH_ONEDNN)
inline constexpr bool has_onednn = true;
#else
inline constexpr bool has_onednn = false;
#endif

/// One way to run a case; call number i uses set i of the tensors.
struct Implementation {
  std::string configuration;
  Calls calls;
};

/// The ordinary ways to run the case with oneDNN. Throws Unsupported if there is none.
std::vector<Implementation> bind_onednn(const Case& problem, const std::vector<Buffers>& sets);

}  // namespace epifuse::bench
