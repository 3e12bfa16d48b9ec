#include <algorithm>
#include <cstdio>

#include "support/accuracy.hpp"
#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

/// Evaluates the form at each input. A derivative is that of a gradient of 1.
Scenario form_scenario(DataType type, Function function, Form form, const Values& inputs) {
  Scenario s = make_scenario(type, {std::ssize(inputs)}, inputs, {activation_step(function)});
  if (form == Form::value) return s;
  s.steps[0].kind = form == Form::derivative ? Kind::backward : Kind::backward_from_output;
  s.steps[0].tensor = s.source;
  s.source = s.add(type, s.shape(), {1});
  return s;
}

void check_accuracy(DataType type, accuracy::Format format) {
  for (const accuracy::Case& c : accuracy::cases()) {
    const accuracy::Sweep sweep(c, format);
    const Trial trial(form_scenario(type, {c.algorithm, c.alpha, c.beta}, c.form, sweep.inputs()));
    Image passed;
    for (const Target& target : targets()) {
      Outcome outcome = trial.run(target);
      if (outcome.image == passed) continue;
      std::string report = trial.fault(outcome);
      if (report.empty()) {
        const accuracy::Verdict verdict = sweep.check(trial.values(outcome, trial.scenario().destination));
        if (!verdict.passed) report = accuracy::describe(c) + ": " + verdict.description;
      }
      check_no_failure(report.empty() ? "" : report + '\n' + trial.context(target));
      if (report.empty()) passed = std::move(outcome.image);
    }
  }
}

TEST_CASE("every activation and derivative is accurate in f32") {
  check_accuracy(f32, accuracy::Format::f32);
}
TEST_CASE("every activation and derivative is accurate in f64") {
  check_accuracy(f64, accuracy::Format::f64);
}
TEST_CASE("every activation and derivative is accurate for all f16") {
  check_accuracy(f16, accuracy::Format::f16);
}
TEST_CASE("every activation and derivative is accurate for all bf16") {
  check_accuracy(bf16, accuracy::Format::bf16);
}

/// The largest error of the form, over its parameter sets and all targets.
double worst_ulps(Algorithm algorithm, Form form, DataType type, accuracy::Format format) {
  double worst = 0;
  for (const accuracy::Case& c : accuracy::cases()) {
    if (c.algorithm != algorithm || c.form != form) continue;
    const accuracy::Sweep sweep(c, format);
    const Trial trial(form_scenario(type, {algorithm, c.alpha, c.beta}, form, sweep.inputs()));
    Image measured;
    for (const Target& target : targets()) {
      Outcome outcome = checked_run(trial, target);
      if (outcome.image == measured) continue;
      worst = std::max(worst, sweep.check(trial.values(outcome, trial.scenario().destination)).worst_ulps);
      measured = std::move(outcome.image);
    }
  }
  return worst;
}

TEST_CASE("print the table of measured errors" * doctest::skip()) {
  using accuracy::Format;
  const std::pair<DataType, Format> columns[] = {
      {f32, Format::f32}, {f64, Format::f64}, {f16, Format::f16}, {bf16, Format::bf16}};
  for (int index = 0; index < algorithm_count; ++index) {
    const auto algorithm = static_cast<Algorithm>(index);
    std::printf("| `%s` |", name(algorithm));
    for (const auto& [type, format] : columns) {
      for (const Form form : {Form::value, Form::derivative, Form::derivative_from_output}) {
        if (has_form(algorithm, form))
          std::printf(form == Form::value ? " %.2f" : " / %.2f", worst_ulps(algorithm, form, type, format));
      }
      std::printf(" |");
    }
    std::printf("\n");
  }
}

TEST_CASE("gelu_tanh and its derivative reach their asymptotes") {
  const Values inputs = {10.5, 12, 300, -13.25, -300};
  for (const DataType type : {f32, f16, bf16}) {
    const Function gelu{Algorithm::gelu_tanh};
    check_elements(type, inputs, {activation_step(gelu)}, {10.5, 12, 300, 0, 0});
    check_result(form_scenario(type, gelu, Form::derivative, inputs), {1, 1, 1, 0, 0});
    Scenario biased = make_scenario(type, {64, 5}, inputs);
    biased.steps = {{Kind::bias, biased.add(type, {5}, {0})}, activation_step(gelu)};
    check_result(biased, {10.5, 12, 300, 0, 0});
  }
}

TEST_CASE("NaN stays NaN, and an infinity gives the function's limit") {
  using enum Algorithm;
  for (const DataType type : float_types) {
    check_elements(type, {nan, -1, 0, 1, inf}, {activation_step({relu})}, {nan, 0, 0, 1, inf});
    check_elements(type, {nan, -inf, inf}, {activation_step({clip, -1, 2})}, {nan, -1, 2});
    check_elements(type, {nan, -inf, 0}, {activation_step({pow, 3, 0})}, {3, 3, 3});
    for (const Algorithm gated : {relu, gelu_tanh, gelu_erf, swish, mish, hardswish}) {
      check_elements(type, {nan, -inf, inf}, {activation_step({gated})}, {nan, 0, inf});
      check_result(form_scenario(type, {gated}, Form::derivative, {nan, -inf, inf}), {nan, 0, 1});
    }
  }
}

TEST_CASE("one pass gives the value and the derivative") {
  for (const accuracy::Case& c : accuracy::cases()) {
    if (c.form != Form::derivative) continue;
    Scenario s = random_scenario(f64, {131});
    s.steps = {{Kind::with_derivative, s.add(f64, {131}), Function{c.algorithm, c.alpha, c.beta}}};
    check(s);
  }
}

TEST_CASE("a backward pass gives the bias's gradient too") {
  for (const DataType type : float_types) {
    for (const Layout& layout : {row_major, column_major}) {
      Scenario s = random_scenario(type, {1031, 72});
      s.steps = {{Kind::backward, add_random(s, type, s.shape()), Function{Algorithm::gelu_tanh}},
                 {Kind::column_sums, s.add(f32, {72})}};
      s.lay_out(layout);
      check(s);
    }
  }
}

TEST_CASE("integer tensors take relu, linear and clip") {
  check_elements(s8, {-128, -5, 0, 127}, {activation_step({Algorithm::relu, 0.5})}, {-64, -2, 0, 127});
  check_elements(u8, {0, 1, 3, 200}, {activation_step({Algorithm::linear, 1.5, -1})}, {0, 0, 4, 255});
  check_elements(s32, {-100000, 7, 1 << 30}, {activation_step({Algorithm::clip, -3, 70000})}, {-3, 7, 70000});
}

}  // namespace
}  // namespace epifuse::test
