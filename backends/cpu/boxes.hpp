// A narrow layer in one pass. Each thread multiplies a box of rows that stays in its cache, and runs the
// stages on it at once. While it multiplies, it prefetches what the stages and the next box will read.
#pragma once

#include <epifuse/backends/cpu/backend.hpp>
#include <epifuse/core/panels.hpp>

namespace epifuse::detail::cpu {

class Boxes {
 public:
  /// The cut depends on the shapes alone.
  Boxes(const Call& call, const Outline& outline, const Program& whole);

  /// If not, the call is better multiplied by all threads together, a large panel at a time.
  bool suit() const;

  const Panels& panels() const { return panels_; }

  /// The workspace starts with the partial rows of the column sums. The rest is scratch for each part.
  std::int64_t scratch_bytes() const { return panels_.parts() * part_scratch_; }

  void run(int instruction_set, const Threads& threads, void* sums, void* scratch) const;

 private:
  const Program& whole_;
  /// All of the call's, with no memory for c.
  Product product_;
  Panels panels_;
  std::int64_t part_scratch_ = 0;
};

}  // namespace epifuse::detail::cpu
