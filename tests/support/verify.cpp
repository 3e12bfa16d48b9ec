#include "support/verify.hpp"

namespace epifuse::test {
namespace {

std::string coordinates(const Shape& shape, std::int64_t index) {
  Shape place = shape;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    place[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return to_string(place);
}

std::string mismatches(const Trial& trial, const Outcome& outcome,
                       const reference::Expectation& expectation) {
  std::string report;
  for (const auto& [id, ranges] : expectation) {
    if (report.size() < 300) report += mismatch(trial.scenario(), id, trial.values(outcome, id), ranges);
  }
  return report;
}

}  // namespace

std::string mismatch(const Scenario& scenario, Id id, const Values& got,
                     const std::vector<reference::Range>& ranges) {
  if (got.size() != ranges.size()) return "#" + std::to_string(id) + " is expected to have another size. ";
  std::vector<std::int64_t> wrong;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!ranges[i].accepts(got[i])) wrong.push_back(static_cast<std::int64_t>(i));
  }
  if (wrong.empty()) return {};
  const Shape& shape = scenario.arrays[id].shape;
  const std::int64_t first = wrong.front();
  std::string report = "#" + std::to_string(id) + coordinates(shape, first) + " is " + text(got[first]) +
                       ", not in [" + text(ranges[first].lowest) + ", " + text(ranges[first].highest) + "]";
  if (scenario.factor == absent && shape == scenario.shape())
    report += ", source " + text(scenario.arrays[scenario.source].values[first]);
  return report + " (" + std::to_string(wrong.size()) + " wrong, the last at " +
         coordinates(shape, wrong.back()) + "). ";
}

std::string failures(const Trial& trial, const reference::Expectation& expectation,
                     const std::vector<Target>& on) {
  std::string report;
  // Targets often agree to the bit, and then one comparison serves for all of them.
  Image passed;
  for (const Target& target : trial.variants(on)) {
    Outcome outcome = trial.run(target);
    if (outcome.error.empty() && outcome.image == passed) continue;
    std::string fault = trial.fault(outcome);
    if (fault.empty()) fault = mismatches(trial, outcome, expectation);
    if (fault.empty()) {
      passed = std::move(outcome.image);
    } else if (report.empty()) {
      report = fault + '\n' + trial.context(target);
    } else {
      report += "\n  also on " + target.name + ": " + fault.substr(0, 100);
    }
  }
  return report;
}

void Tightness::count(const reference::Expectation& expectation) {
  for (const auto& [id, ranges] : expectation) {
    for (const auto [lowest, highest] : ranges) {
      ++elements;
      if (std::isfinite(lowest) && highest - lowest <= 1e-3 * (std::abs(lowest) + 0.1)) ++tight;
    }
  }
}

std::vector<reference::Range> within(const Values& wanted, double absolute, double relative) {
  std::vector<reference::Range> ranges;
  ranges.reserve(wanted.size());
  for (const double value : wanted) {
    const double slack = std::isfinite(value) ? absolute + relative * std::abs(value) : 0;
    ranges.push_back({value - slack, value + slack});
  }
  return ranges;
}

}  // namespace epifuse::test
