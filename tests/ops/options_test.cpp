// Routes, workspaces and tuning.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include <epifuse/core/tuner.hpp>

#include "support/checks.hpp"
#include "support/norms.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

/// Calls that need scratch on some path: partial sums of columns, or of rows too few to fill the machine.
std::vector<Scenario> scratch_scenarios() {
  Scenario columns = norm_backward_scenario(Kind::layernorm, f32, 3001, 40);
  columns.lay_out(column_major);
  return {norm_backward_scenario(Kind::layernorm, f16, 700, 136),
          columns,
          norm_scenario(Kind::layernorm, f64, 2, 100003),
          layer_scenario(f16, 200, 300, 40),
          after_product(norm_backward_scenario(Kind::layernorm, f32, 700, 64), 24),
          product_scenario(f64, 13, 50, 5003)};
}

Scenario fast_gelu_in_place(const Shape& shape, const Values& values) {
  Scenario s = make_scenario(f32, shape, values);
  s.steps = {{Kind::bias, s.add(f32, {shape[1]}, {0})}, activation_step({Algorithm::gelu_tanh})};
  s.destination = s.source;
  return s;
}

Target tuned(Target target, Tuner& tuner) {
  target.options.tuner = &tuner;
  return target;
}

bool tunes(const Target& target) { return target.gpu && target.options.path != Path::kokkos; }

TEST_CASE("explain gives the path and the reason, and runs nothing") {
  const Trial trial(norm_scenario(Kind::layernorm, f32, 64, 64));
  for (const Target& target : targets()) {
    INFO(target.name);
    const Route route = explain(target, trial.prepare(target));
    CHECK((route.path == (target.options.path == Path::kokkos ? Path::kokkos : Path::fast)));
    CHECK_FALSE(route.reason.empty());
    if (!target.configuration.empty()) CHECK(route.configuration == target.configuration);
    if (route.path == Path::fast) CHECK(std::ranges::count(route.candidates, route.configuration) == 1);
    Image after(trial.image().size());
    download(target, after.data(), arena(target, after.size()), after.size());
    CHECK((after == trial.image()));
  }
}

TEST_CASE("a configuration that does not exist is refused") {
  const Trial trial(norm_scenario(Kind::layernorm, f32, 64, 64));
  for (Target target : targets()) {
    if (target.options.path == Path::kokkos) continue;
    target.configuration = "no_such_kernel";
    check_refused(trial, target, trial.prepare(target), {"no_such_kernel"});
  }
}

TEST_CASE("a workspace of the stated size is enough, whatever it holds, and a smaller one is refused") {
  constexpr std::size_t guard = 4096;
  std::set<std::string> with_scratch;
  for (const Scenario& s : scratch_scenarios()) {
    const Trial trial(s);
    for (Target target : trial.variants()) {
      const Outcome own = checked_run(trial, target);
      const std::size_t bytes = explain(target, trial.prepare(target)).workspace_bytes;
      Workspace workspace = make_workspace(target, bytes + guard);
      Image content(bytes + guard, 0xff);
      upload(target, workspace.data, content.data(), content.size());
      workspace.bytes = bytes;
      target.options.workspace = &workspace;
      CHECK_MESSAGE((checked_run(trial, target).image == own.image), trial.context(target));
      download(target, content.data(), workspace.data, content.size());
      CHECK_MESSAGE(std::count(content.end() - guard, content.end(), 0xff) == guard, trial.context(target));
      if (bytes == 0) continue;
      with_scratch.insert(target.name);
      --workspace.bytes;
      check_refused(trial, target, trial.prepare(target), {"orkspace", std::to_string(bytes)});
    }
  }
  for (const Target& target : targets())
    CHECK_MESSAGE(with_scratch.contains(target.name), "no call here needs scratch on ", target.name);
}

TEST_CASE("the first, tuning call runs once on the caller's data, even in place") {
  for (const Shape& shape : {Shape{1, 2}, Shape{256, 512}}) {
    const Scenario s = fast_gelu_in_place(shape, {1, 2});
    Values wanted;
    while (std::ssize(wanted) < shape.size()) wanted.insert(wanted.end(), {0.84119199, 1.95459769});
    for (const Target& target : targets()) {
      Tuner tuner;
      check(s, {{s.destination, within(wanted, 0, 1e-6)}}, {tuned(target, tuner)});
    }
  }
}

TEST_CASE("tuning changes no bit, and a GPU remembers its winner") {
  Scenario accumulating = norm_backward_scenario(Kind::layernorm, f16, 300, 256);
  accumulating.steps[0].accumulate = true;
  for (const Scenario& s : {fast_gelu_in_place({256, 512}, Random(1).values(1000)),
                            fused_norm_scenario(Kind::layernorm, bf16, 300, 256), accumulating}) {
    const Trial trial(s);
    for (const Target& plain : targets()) {
      INFO(trial.context(plain));
      const Image untuned = checked_run(trial, plain).image;
      Tuner tuner;
      const Target target = tuned(plain, tuner);
      CHECK((checked_run(trial, target).image == untuned));
      const std::vector<TuningEntry> entries = tuner.entries();
      CHECK((checked_run(trial, target).image == untuned));
      CHECK((tuner.entries() == entries));
      const Route route = explain(target, trial.prepare(target));
      if (!tunes(target) || route.candidates.size() < 2) continue;
      REQUIRE(entries.size() == 1);
      CHECK(route.configuration == entries[0].configuration);

      // A name that this version does not know is a miss.
      tuner.record(entries[0].key, "no_such_kernel", 1);
      CHECK((checked_run(trial, target).image == untuned));
    }
  }
}

TEST_CASE("a tuner changes no bit of a product, even in place on the residual") {
  for (const int width : {64, 300}) {
    const Trial trial(in_place_on_residual(layer_scenario(f32, 300, width, 64)));
    for (const Target& plain : targets()) {
      Tuner tuner;
      const Image untuned = checked_run(trial, plain).image;
      for (int call = 0; call < 2; ++call)
        CHECK_MESSAGE((checked_run(trial, tuned(plain, tuner)).image == untuned), trial.context(plain));
    }
  }
}

TEST_CASE("an empty call is not tuned") {
  for (const Target& target : targets()) {
    Tuner tuner;
    check(fast_gelu_in_place({4, 0}, {}), {tuned(target, tuner)});
    CHECK(tuner.size() == 0);
  }
}

TEST_CASE("a tuning file that is cut short costs a miss and nothing else") {
  const auto path =
      std::filesystem::temp_directory_path() / ("epifuse_cut_" + std::to_string(std::random_device{}()));
  std::ofstream(path) << R"({"entries": [{"dev)";
  Tuner tuner;
  CHECK((tuner.load(path).status == LoadResult::Status::refused));
  std::filesystem::remove(path);
  for (const Target& target : targets())
    check(fast_gelu_in_place({64, 64}, {1, 2, -3}), {tuned(target, tuner)});
}

// clean_exit.cmake runs this alone, and looks at how the program ends.
TEST_CASE("a tuned call and a call with scratch leave nothing that outlives Kokkos") {
  // Static, as an application's may be, so that it is destroyed after Kokkos::finalize.
  static Tuner tuner;
  for (const Target& target : targets()) {
    check(fast_gelu_in_place({64, 64}, {1, 2, -3}), {tuned(target, tuner)});
    check(scratch_scenarios().front(), {target});
    check(layer_scenario(f32, 40, 300, 24), {target});
  }
}

}  // namespace
}  // namespace epifuse::test
