#include <algorithm>
#include <functional>
#include <iostream>
#include <string_view>

#include "support/checks.hpp"
#include "support/draw.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

TEST_CASE("bits repeat, and on a GPU are the same for every candidate") {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const Trial trial(seed % 3 == 0 ? draw_any_scenario(seed) : draw_common_scenario(seed));
    for (Target target : targets()) {
      const Outcome first = checked_run(trial, target);
      // A CPU's candidates are instruction sets, which a tuner never chooses between.
      std::vector<std::string> candidates = {target.configuration};
      if (target.gpu) candidates = explain(target, trial.prepare(target)).candidates;
      for (const std::string& candidate : candidates) {
        target.configuration = candidate;
        const Outcome again = trial.run(target);
        if (again.image == first.image && again.error.empty()) continue;
        check_no_failure("seed " + std::to_string(seed) + ": the bits changed. " + again.error + '\n' +
                         trial.context(target));
        break;
      }
    }
  }
}

/// The same call on `count` rows, which start at row `first` of the original and go round it.
Scenario with_rows(Scenario s, std::int64_t first, std::int64_t count) {
  const std::int64_t rows = s.shape()[0];
  const Step& step = s.steps.back();
  for (Id id = 0; id < std::ssize(s.arrays); ++id) {
    Array& array = s.arrays[id];
    if (array.shape.rank < 2 && id != step.mean && id != step.inv_std) continue;
    const std::int64_t length = array.shape.size() / rows;
    Values values(count * length);
    for (std::int64_t i = 0; i < count * length; ++i)
      values[i] = array.values[(first * length + i) % (rows * length)];
    array.shape[0] = count;
    array.values = std::move(values);
  }
  return s;
}

void check_reproducible(const Scenario& s) {
  const std::int64_t width = s.shape()[1];
  const std::pair<std::int64_t, Layout> variants[] = {{1, {.offset = 1}},
                                                      {5, {.padding = 3}},
                                                      {7, column_major},
                                                      {std::max<std::int64_t>(30000 / width, 2), row_major}};
  const Trial trial(s);
  for (Target target : targets()) {
    target.options.reproducible = true;
    Scenario result = s;
    result.arrays[s.destination].values = trial.values(checked_run(trial, target), s.destination);
    for (const auto& [count, layout] : variants) {
      Scenario moved = with_rows(s, 2, count);
      moved.lay_out(layout);
      check(moved, {{s.destination, within(with_rows(result, 2, count).arrays[s.destination].values)}},
            {target});
    }
  }
}

TEST_CASE("with reproducible, a row's bits depend on nothing but the row") {
  for (const std::int64_t width : {5, 32, 200, 1031, 4096, 20000}) {
    const DataType type = width % 2 == 0 ? f32 : f64;
    check_reproducible(norm_scenario(Kind::layernorm, type, 3, width));
    check_reproducible(norm_backward_scenario(Kind::layernorm, type, 3, width));
    if (width > 2000) continue;
    Scenario mixed = norm_scenario(Kind::rmsnorm, f16, 3, width);
    mixed.arrays[mixed.destination].type = f32;
    check_reproducible(mixed);
    Scenario elements = random_scenario(type, {3, width});
    elements.steps = {{Kind::scale, add_random(elements, type, {width})},
                      {Kind::bias, add_random(elements, type, {width})},
                      activation_step({Algorithm::gelu_tanh})};
    check_reproducible(elements);
  }
}

void print_digests(const Scenario& s) {
  const Trial trial(s);
  for (const Target& target : targets()) {
    const Image image = checked_run(trial, target).image;
    const std::string_view bytes(reinterpret_cast<const char*>(image.data()), image.size());
    std::cout << "digest " << target.name << ' ' << s.shape()[0] << 'x' << s.shape()[1] << ' '
              << std::hash<std::string_view>{}(bytes) << '\n';
  }
}

// thread_counts.cmake runs these with several numbers of threads, and compares what it prints.
TEST_CASE("calls large enough to be shared among threads print their digests" * doctest::skip()) {
  for (const Shape& shape : {Shape{20011, 24}, Shape{601, 777}, Shape{3, 150001}}) {
    for (const auto make : {fused_norm_scenario, norm_backward_scenario}) {
      for (const Layout& layout : {row_major, column_major}) {
        Scenario s = make(Kind::layernorm, f32, shape[0], shape[1]);
        s.steps.push_back({Kind::column_sums, s.add(f32, {shape[1]})});
        s.lay_out(layout);
        print_digests(s);
      }
    }
  }
}

TEST_CASE("calls that are one loop on the CPU print their digests" * doctest::skip()) {
  for (const Shape& shape : {Shape{2051, 24}, Shape{130, 520}, Shape{3, 20001}}) {
    Scenario elements = random_scenario(bf16, shape);
    elements.steps = {{Kind::bias, add_random(elements, bf16, {shape[1]})},
                      activation_step({Algorithm::relu})};
    for (Scenario s : {elements, norm_scenario(Kind::layernorm, f32, shape[0], shape[1]),
                       norm_backward_scenario(Kind::layernorm, f32, shape[0], shape[1])}) {
      for (const Layout& layout : {row_major, column_major}) {
        s.lay_out(layout);
        print_digests(s);
      }
    }
  }
}

}  // namespace
}  // namespace epifuse::test
