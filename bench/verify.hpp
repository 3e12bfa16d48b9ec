#pragma once

#include "machine.hpp"

namespace epifuse::bench {

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Compares samples of every output with a double-precision evaluation on the host, and throws WrongResult at
/// the first that differs. Only the sampled rows and columns leave the machine.
void verify(Machine& machine, const Case& problem, const Buffers& buffers);

}  // namespace epifuse::bench
