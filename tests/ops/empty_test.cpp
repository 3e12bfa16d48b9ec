#include "support/checks.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

TEST_CASE("an empty source succeeds and writes nothing") {
  for (const Shape& shape : {Shape{4, 0}, Shape{0, 4}, Shape{0}, Shape{3, 0, 2, 5}}) {
    Scenario s = make_scenario(f32, shape, {});
    s.steps = {{Kind::bias, s.add(f32, {shape[shape.rank - 1]})},
               activation_step({Algorithm::gelu_tanh}),
               {.kind = Kind::dropout, .tensor = s.add(u8, shape), .p = 0.5F},
               {Kind::layernorm}};
    const Trial trial(s);
    for (const Target& target : targets()) {
      // An empty View has no address.
      Arguments arguments = trial.prepare(target);
      arguments.source.data = arguments.destination.data = nullptr;
      const Outcome outcome = trial.finish(target, arguments);
      CHECK(outcome.error == "");
      CHECK((outcome.image == trial.image()));
    }
  }
}

TEST_CASE("sums over no rows are 0, or leave what they add to") {
  for (const DataType type : float_types) {
    for (const bool accumulate : {false, true}) {
      Scenario s = norm_backward_scenario(Kind::layernorm, type, 0, 37);
      const Id sums = s.add(type, {37}, {unwritten}, {.step = 2});
      s.steps[0].accumulate = accumulate;
      s.steps.push_back({.kind = Kind::column_sums, .tensor = sums, .accumulate = accumulate});
      const auto wanted = within(Values(37, accumulate ? unwritten : 0));
      check(s, {{s.steps[0].dgamma, wanted}, {s.steps[0].dbeta, wanted}, {sums, wanted}});
    }
  }
}

TEST_CASE("the statistics of rows without elements are NaN") {
  for (const DataType type : float_types) {
    const Scenario s = norm_scenario(Kind::layernorm, type, 5, 0);
    const auto wanted = within(Values(5, nan));
    check(s, {{s.steps[0].mean, wanted}, {s.steps[0].inv_std, wanted}});
  }
}

}  // namespace
}  // namespace epifuse::test
