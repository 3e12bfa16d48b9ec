// The memory that all cases share, so that a case costs no allocation and no fill.
#pragma once

#include <map>
#include <utility>

#include "machine.hpp"

namespace epifuse::bench {

/// Inputs come from one pool of random values for each type and range, which nothing overwrites. Outputs come
/// from another. Pools only grow, and each call below ends the life of the addresses it gave before.
class Arena {
 public:
  explicit Arena(Machine& machine) : machine_(machine) {}

  /// That many sets of tensors for a case, none of which share memory.
  std::vector<Buffers> place(const Case& problem, std::size_t sets);
  Workspace workspace(std::size_t bytes);

  /// Regions of the pools themselves, which is what `place` cuts up.
  std::byte* inputs(DataType type, Range range, std::size_t bytes);
  std::byte* outputs(std::size_t bytes);

 private:
  struct Pool {
    std::shared_ptr<void> data;
    std::size_t bytes = 0;
  };

  /// True if the pool is new.
  bool reserve(Pool& pool, std::size_t bytes);

  Machine& machine_;
  std::map<std::pair<DataType, Range>, Pool> inputs_;
  Pool outputs_;
  Pool scratch_;
};

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace epifuse::bench
