// A case through each of epifuse's interfaces.
#pragma once

#include "machine.hpp"

namespace epifuse::bench {

class Interfaces {
 public:
  explicit Interfaces(Machine& machine) : machine_(machine) {}

  /// For a variant that epifuse runs. Throws Unsupported if it has no form of the case.
  Launch bind(Variant variant, const Case& problem, const Buffers& buffers);

 private:
  Launch bind_foreign(Variant variant, Sample sample, const Case& problem, const Buffers& buffers);

  Machine& machine_;
  /// The machine's stream for C and Fortran, once one of them has used a GPU.
  std::shared_ptr<epifuse_stream> stream_;
};

}  // namespace epifuse::bench
