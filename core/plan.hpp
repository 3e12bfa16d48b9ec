#pragma once

#include <epifuse/core/check.hpp>
#include <epifuse/core/program.hpp>

namespace epifuse::detail {

/// A box of the source's elements, which are in a tensor of their own. It holds whole rows.
struct Window {
  Shape origin;
  Tensor source;
  /// If set, column sums go to dense rows of the arithmetic type, `sum_pitch` bytes apart, and not to their
  /// outputs. With `adds` they add to what is there.
  char* sums = nullptr;
  std::int64_t sum_pitch = 0;
  bool adds = false;
};

/// Fills `program` for a checked call that has elements, or for a window of it. A product always has rows.
void plan(const Call& call, const Outline& outline, bool reproducible, Program& program,
          const Window* window = nullptr);

/// The call that gives `request`'s output its value when the source is empty: 0 for a column sum and NaN for
/// a statistic. Returns false if there is nothing to write.
bool describe_empty_result(const Request& request, Call& fill);

}  // namespace epifuse::detail
