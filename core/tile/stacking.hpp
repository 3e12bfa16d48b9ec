// How the packs of a line, or the lines of a tensor, are dealt to tiles.
#pragma once

#include <epifuse/core/tile/descriptor.hpp>

namespace epifuse::detail {

/// Indices first, first + pitch, ... of one run; `count` is 0 past the end.
template <class Index>
struct Stack {
  Index run;
  Index first;
  int count;
};

/// Cuts `runs` runs of `length` indices each into stacks of up to `height`. As many stacks as the pitch
/// interleave, so that neighbouring stacks take neighbouring indices. No stack leaves its run.
struct Stacking {
  std::int64_t length;
  std::int64_t runs;
  Divider per_run;
  int pitch_bits;
  int height;

  /// Stacks of exactly `height`, but for the last. The pitch is a power of two.
  static Stacking of(std::int64_t length, std::int64_t runs, int height, int pitch);
  /// Stacks that share a run evenly, at the least pitch from `least` to `most` that spans it.
  static Stacking even(std::int64_t length, std::int64_t runs, int height, int least, int most);
  /// A geometry's lines, in runs on which every operand is evenly spaced. The pitch is at most `most`.
  static Stacking of_lines(const Program& program, std::int64_t lines, int height, int most);

  std::int64_t size() const { return per_run.divisor * runs; }
  EPIFUSE_FUNCTION int pitch() const { return 1 << pitch_bits; }

  template <class Index>
  EPIFUSE_FUNCTION Stack<Index> at(Index number) const {
    const Index run = per_run.divide(number);
    const Index rest = number - run * static_cast<Index>(per_run.divisor);
    const Index lane = rest & (pitch() - 1);
    const Index first = (rest - lane) * height + lane;
    const Index left = (static_cast<Index>(length) + (pitch() - 1) - first) >> pitch_bits;
    const int count = left < static_cast<Index>(height) ? static_cast<int>(left) : height;
    return {run, first, run < static_cast<Index>(runs) ? count : 0};
  }

  /// A stack's first index, counted through all runs.
  template <class Index>
  EPIFUSE_FUNCTION Index start(const Stack<Index>& stack) const {
    return stack.run * static_cast<Index>(length) + stack.first;
  }
};

}  // namespace epifuse::detail
