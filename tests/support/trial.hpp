// A scenario laid out in one block of memory, with guard zones round every array, so that a run on a target
// costs one copy each way and every stray write shows.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/scenario.hpp"
#include "support/target.hpp"

namespace epifuse::test {

using Image = std::vector<unsigned char>;

struct Outcome {
  /// The whole block after the call.
  Image image;
  /// The message of the Error that the call threw, if it did.
  std::string error;
};

class Trial {
 public:
  explicit Trial(Scenario scenario);

  const Scenario& scenario() const { return scenario_; }
  /// The block before the call.
  const Image& image() const { return image_; }

  /// The call on the target's arena, whatever that holds.
  Arguments arguments(const Target& target) const;
  /// Copies the block to the target's arena, and describes the call on it.
  Arguments prepare(const Target& target) const;
  /// The array in the target's arena.
  Tensor tensor(const Target& target, Id id) const;
  /// Runs the call, which may differ from the one that `prepare` gave, and copies the block back.
  Outcome finish(const Target& target, const Arguments& arguments) const;
  Outcome run(const Target& target) const { return finish(target, prepare(target)); }

  /// The targets and, for a product, each other way of multiplying that `explain` lists on one of them.
  std::vector<Target> variants(const std::vector<Target>& on = targets()) const;

  /// In row-major order.
  Values values(const Outcome& outcome, Id id) const;
  /// Empty if the call succeeded and changed nothing but its outputs' elements; else what went wrong.
  std::string fault(const Outcome& outcome) const;
  /// The target, the route that the call takes on it, and the scenario.
  std::string context(const Target& target) const;

 private:
  struct Placement {
    /// The byte at which the element with coordinates 0 lies.
    std::int64_t origin;
    Shape strides;
    /// The byte at which each element lies.
    std::vector<std::int64_t> places;
  };

  std::int64_t reserve(std::int64_t bytes);
  void place(const Array& array);

  Scenario scenario_;
  std::vector<Placement> placements_;
  /// The byte at which the steps' scalars start.
  std::int64_t scalars_;
  Image image_;
};

}  // namespace epifuse::test
