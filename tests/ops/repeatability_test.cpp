#include <algorithm>
#include <array>
#include <functional>
#include <iostream>
#include <string_view>

#include "support/checks.hpp"
#include "support/draw.hpp"
#include "support/norms.hpp"
#include "support/products.hpp"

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

void check_reproducible(const Scenario& s) {
  const std::int64_t longest = std::max(s.shape()[1], s.arrays[s.source].shape[1]);
  const std::pair<std::int64_t, Layout> variants[] = {
      {1, {.offset = 1}},
      {5, {.padding = 3}},
      {7, column_major},
      {std::max<std::int64_t>(30000 / longest, 2), row_major}};
  const Trial trial(s);
  for (Target target : targets()) {
    target.options.reproducible = true;
    Scenario result = s;
    result.arrays[s.destination].values = trial.values(checked_run(trial, target), s.destination);
    for (const auto& [count, layout] : variants) {
      Scenario moved = with_rows(s, 2, count);
      moved.lay_out(layout);
      const Trial part(std::move(moved));
      const std::string report =
          mismatch(part.scenario(), s.destination, part.values(checked_run(part, target), s.destination),
                   within(with_rows(result, 2, count).arrays[s.destination].values));
      check_no_failure(report.empty() ? "" : report + '\n' + part.context(target));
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

TEST_CASE("with reproducible, a product's row has the same bits however the rows are split") {
  for (const DataType type : float_types) {
    for (const auto& [n, k] : {std::pair{50, 13}, {128, 128}, {300, 70}, {24, 2500}}) {
      Scenario s = layer_scenario(type, 3, n, k);
      // Sums that are rounded, and an output that shows their last bits.
      for (const Id id : {s.source, s.factor})
        s.arrays[id].values = s.arrays[add_random(s, type, s.arrays[id].shape)].values;
      if (type != f64) s.arrays[s.destination].type = f32;
      check_reproducible(s);
    }
  }
}

TEST_CASE("with reproducible, a single row of a residual is not taken for a bias") {
  for (const std::int64_t width : {50, 200}) {
    Scenario s = norm_scenario(Kind::rmsnorm, f32, 40, width);
    s.steps.push_back(binary_step(BinaryOp::add, add_random(s, f32, s.shape())));
    for (const Scenario& whole : {s, after_product(s, 16)}) {
      const Trial trial(whole);
      for (Target target : targets()) {
        target.options.reproducible = true;
        const Values together = trial.values(checked_run(trial, target), s.destination);
        Values apart;
        for (std::int64_t row = 0; row < 40; ++row) {
          const Trial one(with_rows(whole, row, 1));
          std::ranges::copy(one.values(checked_run(one, target), s.destination), std::back_inserter(apart));
        }
        CHECK_MESSAGE((apart == together), trial.context(target));
      }
    }
  }
}

TEST_CASE("a product's bits repeat, in each way of multiplying") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const Trial trial(draw_product_scenario(seed));
    for (const Target& target : trial.variants()) {
      const Image first = checked_run(trial, target).image;
      check_no_failure(trial.run(target).image == first ? "" : "the bits changed\n" + trial.context(target));
    }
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

TEST_CASE("products print their digests" * doctest::skip()) {
  Scenario layer = layer_scenario(f32, 5003, 50, 13);
  layer.steps.push_back({Kind::column_sums, layer.add(f32, {50})});
  print_digests(layer);
  for (const auto& [m, n, k] : {std::array{200, 300, 270}, {13, 50, 30011}}) {
    Scenario s = random_scenario(f32, {m, k});
    s.factor = add_random(s, f32, {k, n});
    s.destination = s.add(f32, {m, n});
    print_digests(s);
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
