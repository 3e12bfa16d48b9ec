#pragma once

#include <epifuse/core/call.hpp>
#include <epifuse/core/program.hpp>

namespace epifuse::detail {

struct PlanOptions {
  /// Tensors known to be in this memory are refused.
  Memory unreachable = Memory::any;
  bool reproducible = false;
};

/// Checks a call and fills `program`, or throws. Returns false, with no geometry, if the source is empty.
bool plan(const Call& call, const PlanOptions& options, Program& program);

/// The call that gives `request`'s output its value when the source is empty: 0 for a column sum and NaN for
/// a statistic. Returns false if there is nothing to write.
bool describe_empty_result(const Request& request, Call& fill);

}  // namespace epifuse::detail
