// What a whole call must leave in its outputs, computed with Eigen in f64 from the stages' definitions.
#pragma once

#include <cmath>
#include <map>
#include <vector>

#include "support/scenario.hpp"

namespace epifuse::reference {

/// The stored values that a correct implementation may give for one element.
struct Range {
  /// Both are NaN if the result must be NaN.
  double lowest;
  double highest;

  bool accepts_anything() const { return std::isinf(lowest) && lowest == -highest; }
  bool accepts(double value) const {
    return std::isnan(value) ? std::isnan(lowest) || accepts_anything() : lowest <= value && value <= highest;
  }
};

/// For each output, its elements in row-major order.
using Expectation = std::map<test::Id, std::vector<Range>>;

/// The scenario must be a valid call that uses all of its arrays. `tf32` is as in Options.
Expectation evaluate(const test::Scenario& scenario, bool tf32 = false);

}  // namespace epifuse::reference
