// Each backward pass against central differences of the library's own forward pass, in f64.
#include <numeric>

#include "support/checks.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

/// The gradient, with respect to one input, of the destination's dot product with `weights`.
Values finite_differences(Scenario forward, Id input, const Values& weights, const Target& target) {
  constexpr double step = 1e-6;
  Values gradient;
  for (double& value : forward.arrays[input].values) {
    const double centre = value;
    const auto loss_at = [&](double moved) {
      value = moved;
      const Trial trial(forward);
      const Values result = trial.values(trial.run(target), forward.destination);
      return std::inner_product(result.begin(), result.end(), weights.begin(), 0.0);
    };
    gradient.push_back((loss_at(centre + step) - loss_at(centre - step)) / (2 * step));
    value = centre;
  }
  return gradient;
}

/// Rounding in the differences is about 1e-16 / step for each unit of the loss.
std::vector<reference::Range> near(const Values& gradient) { return within(gradient, 1e-7, 1e-7); }

TEST_CASE("the norms' gradients agree with finite differences") {
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    for (const bool global : {false, true}) {
      for (const Target& target : targets()) {
        Scenario forward = norm_scenario(kind, f64, 3, 11);
        Step& norm = forward.steps[0];
        const Trial trial(forward);
        const Outcome saved = checked_run(trial, target);

        Scenario backward = norm_backward_scenario(kind, f64, 3, 11);
        Step& step = backward.steps[0];
        step.global_statistics = global;
        const Values& dy = backward.arrays[backward.source].values = Random(99).values(33);
        backward.arrays[step.tensor] = forward.arrays[forward.source];
        backward.arrays[step.gamma] = forward.arrays[norm.gamma];
        for (const auto& [from, to] : {std::pair{norm.mean, step.mean}, {norm.inv_std, step.inv_std}}) {
          if (from != absent)
            backward.arrays[to].values = forward.arrays[from].values = trial.values(saved, from);
        }
        if (global) norm.kind = Kind::normalize;

        reference::Expectation expectation;
        for (const auto& [input, gradient] : {std::pair{forward.source, backward.destination},
                                              {norm.gamma, step.dgamma},
                                              {norm.beta, step.dbeta}}) {
          if (input != absent) expectation[gradient] = near(finite_differences(forward, input, dy, target));
        }
        check(backward, expectation, {target});
      }
    }
  }
}

TEST_CASE("the activations' gradients agree with finite differences") {
  for (int i = 0; i < algorithm_count; ++i) {
    const auto algorithm = static_cast<Algorithm>(i);
    if (!has_form(algorithm, Form::derivative)) continue;
    const bool positive =
        algorithm == Algorithm::sqrt || algorithm == Algorithm::log || algorithm == Algorithm::pow;
    const Values x = positive ? Values{0.3, 0.9, 2.1, 5.3} : Values{-4.1, -0.6, 0.45, 2.3};
    const Values dy = {1, -2, 0.5, 3};
    const Function function{algorithm, 0.375, 0.75};
    const Scenario forward = make_scenario(f64, {4}, x, {activation_step(function)});
    for (const Target& target : targets()) {
      const auto wanted = near(finite_differences(forward, forward.source, dy, target));
      Scenario backward = make_scenario(f64, {4}, dy);
      backward.steps = {{Kind::backward, backward.add(f64, {4}, x), function}};
      check(backward, {{backward.destination, wanted}}, {target});
      if (!has_form(algorithm, Form::derivative_from_output)) continue;
      const Trial trial(forward);
      const Values y = trial.values(checked_run(trial, target), forward.destination);
      backward.steps = {{Kind::backward_from_output, backward.add(f64, {4}, y), function}};
      check(backward, {{backward.destination, wanted}}, {target});
    }
  }
}

}  // namespace
}  // namespace epifuse::test
