// Random calls against the reference. EPIFUSE_TEST_CASES sets how many of each kind, and EPIFUSE_TEST_SEED
// the first seed; case i has seed + i, so a failure is repeated by giving its seed and one case.
#include <cstdlib>

#include <doctest/doctest.h>

#include "support/draw.hpp"
#include "support/verify.hpp"

namespace epifuse::test {
namespace {

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? std::stoull(value) : otherwise;
}

void check_random_calls(Scenario (*draw)(std::uint64_t)) {
  const std::uint64_t first = setting("EPIFUSE_TEST_SEED", 1);
  const std::uint64_t cases = setting("EPIFUSE_TEST_CASES", 1000);
  constexpr int most_reports = 12;
  int failed = 0;
  Tightness tightness;
  for (std::uint64_t seed = first; seed < first + cases; ++seed) {
    const Trial trial(draw(seed));
    const reference::Expectation expectation = reference::evaluate(trial.scenario());
    tightness.count(expectation);
    std::vector<Target> on = targets();
    for (Target& target : on) target.options.reproducible = seed % 8 == 0;
    const std::string report = failures(trial, expectation, on);
    if (!report.empty() && ++failed <= most_reports) FAIL_CHECK("seed " << seed << ": " << report);
  }
  CHECK(failed == 0);
  if (cases >= 100) CHECK(tightness.tight / tightness.elements > 0.85);
}

TEST_CASE("random chains agree with the reference") { check_random_calls(draw_any_scenario); }

TEST_CASE("random common chains agree with the reference") { check_random_calls(draw_common_scenario); }

TEST_CASE("random chains after a product agree with the reference") {
  check_random_calls(draw_product_scenario);
}

}  // namespace
}  // namespace epifuse::test
