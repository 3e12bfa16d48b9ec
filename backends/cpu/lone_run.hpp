// A program that is one ElementRun, on operands that can be used where they are, needs neither tiles nor the
// interpreter.
#pragma once

#include <epifuse/backends/cpu/backend.hpp>
#include <epifuse/backends/cpu/kernels.hpp>

namespace epifuse::detail::cpu {

/// Runs the program if it is of that kind, and says whether it was.
bool run_if_lone(const Program& program, const KernelSet& kernels, const Threads& threads);

}  // namespace epifuse::detail::cpu
