#include "support/checks.hpp"

#include <utility>

#include "reference/formats.hpp"

namespace epifuse::test {

void check_no_failure(const std::string& report) {
  static const void* counted = nullptr;
  static int count = 0;
  CHECK_MESSAGE(report.empty(), report);
  if (report.empty()) return;
  const auto* const current = doctest::getContextOptions()->currentTest;
  count = std::exchange(counted, current) == current ? count + 1 : 1;
  if (count == 6) FAIL("the rest of this test case is not run");
}

void check(const Scenario& scenario, const std::vector<Target>& on) {
  check(scenario, reference::evaluate(scenario), on);
}

void check(const Scenario& scenario, const reference::Expectation& expectation,
           const std::vector<Target>& on) {
  check_no_failure(failures(Trial(scenario), expectation, on));
}

void check_tightly(const Scenario& scenario) {
  const reference::Expectation expectation = reference::evaluate(scenario);
  Tightness tightness;
  tightness.count(expectation);
  check_no_failure(
      tightness.tight >= tightness.elements / 2 ? "" : "the reference is too loose\n" + describe(scenario));
  check(scenario, expectation);
}

void check_result(const Scenario& scenario, const Values& wanted, double relative) {
  const Array& destination = scenario.arrays[scenario.destination];
  Values values(destination.values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = reference::round_to(destination.type, wanted[i % wanted.size()]);
  check(scenario, {{scenario.destination, within(values, 0, relative)}});
}

void check_elements(DataType type, const Values& input, const std::vector<Step>& steps, const Values& wanted,
                    double relative) {
  for (const std::int64_t copies : {1, 67}) {
    check_result(make_scenario(type, {copies * std::ssize(input)}, input, steps), wanted, relative);
  }
}

void check_refused(const Trial& trial, const Target& target, const Arguments& arguments,
                   const std::vector<std::string>& phrases) {
  const Outcome outcome = trial.finish(target, arguments);
  std::string report = outcome.image == trial.image() ? "" : "the call wrote something. ";
  if (!outcome.error.starts_with("epifuse::run: ")) report += "the call is not named. ";
  for (const std::string& phrase : phrases) {
    if (outcome.error.find(phrase) == std::string::npos) report += "'" + phrase + "' is missing. ";
  }
  check_no_failure(
      report.empty() ? "" : report + "The error is '" + outcome.error + "'\n" + trial.context(target));
}

void check_refused(const Scenario& scenario, const std::vector<std::string>& phrases) {
  const Trial trial(scenario);
  for (const Target& target : targets()) check_refused(trial, target, trial.prepare(target), phrases);
}

Outcome checked_run(const Trial& trial, const Target& target) {
  Outcome outcome = trial.run(target);
  const std::string fault = trial.fault(outcome);
  check_no_failure(fault.empty() ? "" : fault + '\n' + trial.context(target));
  return outcome;
}

double tolerance_of(DataType type) {
  return type == DataType::f16    ? 0x1p-9
         : type == DataType::bf16 ? 0x1p-6
         : type == DataType::f32  ? 0x1p-22
                                  : 0x1p-51;
}

Scenario random_scenario(DataType type, const Shape& shape, std::vector<Step> steps) {
  return make_scenario(type, shape, Random(0).values(shape.size()), std::move(steps));
}

Id add_random(Scenario& scenario, DataType type, const Shape& shape, double lowest, double highest) {
  return scenario.add(type, shape, Random(scenario.arrays.size()).values(shape.size(), lowest, highest));
}

}  // namespace epifuse::test
