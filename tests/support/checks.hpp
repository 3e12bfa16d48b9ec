// The assertions that most suites share. Each runs on every target unless it is given others.
#pragma once

#include <limits>

#include <doctest/doctest.h>

#include "support/random.hpp"
#include "support/verify.hpp"

namespace epifuse::test {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr DataType float_types[] = {DataType::f32, DataType::f64, DataType::f16, DataType::bf16};

/// Fails if the report is not empty. A test case ends after a few such failures, to keep its output readable.
void check_no_failure(const std::string& report);

/// The outputs agree with the reference.
void check(const Scenario& scenario, const std::vector<Target>& on = targets());
void check(const Scenario& scenario, const reference::Expectation& expectation,
           const std::vector<Target>& on = targets());

/// As `check`, where the reference must also hold most elements to a narrow range.
void check_tightly(const Scenario& scenario);

/// The destination holds `wanted`, repeated to fill it and rounded to its type, to a relative tolerance.
void check_result(const Scenario& scenario, const Values& wanted, double relative = 0);

/// Runs the steps on `input` alone, and on enough copies of it to reach both a vector loop's body and its
/// tail.
void check_elements(DataType type, const Values& input, const std::vector<Step>& steps, const Values& wanted,
                    double relative = 0);

/// The call throws an Error whose message holds each of the phrases, and it writes nothing.
void check_refused(const Trial& trial, const Target& target, const Arguments& arguments,
                   const std::vector<std::string>& phrases);
void check_refused(const Scenario& scenario, const std::vector<std::string>& phrases);

/// Runs the call, which must succeed and keep within its outputs.
Outcome checked_run(const Trial& trial, const Target& target);

/// Two units in the last place, relative to the value.
double tolerance_of(DataType type);

/// Random values of one type, with a destination like the source.
Scenario random_scenario(DataType type, const Shape& shape, std::vector<Step> steps = {});
Id add_random(Scenario& scenario, DataType type, const Shape& shape, double lowest = -2, double highest = 2);

}  // namespace epifuse::test
