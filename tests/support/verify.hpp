// Runs a scenario on targets and compares what it leaves with what it should.
#pragma once

#include <string>
#include <vector>

#include "reference/pipeline.hpp"
#include "support/trial.hpp"

namespace epifuse::test {

/// Empty if each value of the scenario's output `id` lies in its range; else the first that does not.
std::string mismatch(const Scenario& scenario, Id id, const Values& got,
                     const std::vector<reference::Range>& ranges);

/// Empty if every variant of the targets meets the expectation and writes nothing else. Otherwise a report:
/// the first failure in full, and a line for each other target that fails.
std::string failures(const Trial& trial, const reference::Expectation& expectation,
                     const std::vector<Target>& on = targets());

/// How many expected elements there are, and how many of them are held to a narrow range of finite numbers. A
/// reference that gave up, or chains that ended in NaN, would pass anything.
struct Tightness {
  double elements = 0;
  double tight = 0;

  void count(const reference::Expectation& expectation);
};

/// The ranges |got - want| <= absolute + relative * |want|. An infinity or a NaN must be met.
std::vector<reference::Range> within(const Values& wanted, double absolute = 0, double relative = 0);

}  // namespace epifuse::test
