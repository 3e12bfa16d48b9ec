// Calls from several threads, under graph capture, and after a failure of the runtime.
#include <latch>
#include <thread>

#include "kokkos/instance.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

/// A call of each family of kernels. Running one twice gives the same result.
const std::vector<Trial>& families() {
  static const std::vector<Trial> all = [] {
    const Scenario dropout = random_scenario(
        f16, {90, 136}, {activation_step({Algorithm::mish}), {.kind = Kind::dropout, .p = 0.25F}});
    Scenario gradient = norm_backward_scenario(Kind::rmsnorm, f64, 300, 50);
    gradient.lay_out(column_major);
    return std::vector<Trial>{Trial(dropout),
                              Trial(fused_norm_scenario(Kind::layernorm, bf16, 70, 1001)),
                              Trial(norm_scenario(Kind::layernorm, f32, 2, 20000)),
                              Trial(norm_scenario(Kind::layernorm, f32, 1, 70000)),
                              Trial(norm_backward_scenario(Kind::layernorm, f32, 700, 64)),
                              Trial(gradient),
                              Trial(layer_scenario(f16, 300, 64, 64)),
                              Trial(layer_scenario(f32, 40, 320, 48)),
                              Trial(product_scenario(f16, 40, 320, 48)),
                              Trial(product_scenario(f64, 13, 20, 5000)),
                              Trial(product_scenario(s8, 50, 40, 64))};
  }();
  return all;
}

/// A call on memory of its own, and what it leaves there when nothing else runs.
struct Errand {
  const Trial& trial;
  Target target;
  Image wanted;
  Arguments call;

  Errand(const Trial& of, const Target& on) : trial(of), target(on) {
    target.block = test::make_workspace(target, trial.image().size());
    wanted = checked_run(trial, target).image;
    call = trial.prepare(target);
  }

  void run(const DefaultSpace& space, const Options& options) const {
    call.with_pipeline(
        [&](const auto& pipeline) { epifuse::run(space, pipeline, call.destination, options); });
  }

  void check() const {
    Image got(wanted.size());
    download(target, got.data(), target.block.data, got.size());
    CHECK_MESSAGE((got == wanted), trial.context(target));
  }
};

constexpr int callers = 4;

/// `launch(work)` calls work(caller) for each caller, on a thread of its own.
template <class Launch>
void check_concurrent_calls(bool with_kokkos_path, const Launch& launch) {
  for (const Target& target : default_space_targets()) {
    if (target.options.path == Path::kokkos && !with_kokkos_path) continue;
    const Instance instances[callers];
    std::vector<Errand> errands[callers];
    for (int caller = 0; caller < callers; ++caller) {
      for (std::size_t i = 0; i < families().size(); ++i)
        errands[caller].emplace_back(families()[(i + caller / 2) % families().size()], target);
    }
    std::string errors[callers];
    launch([&](int caller) {
      try {
        for (int round = 0; round < 3; ++round) {
          for (const Errand& errand : errands[caller])
            errand.run(instances[caller].space(), target.all_options());
        }
      } catch (const std::exception& error) {
        errors[caller] = error.what();
      }
    });
    for (int caller = 0; caller < callers; ++caller) {
      CHECK(errors[caller] == "");
      for (const Errand& errand : errands[caller]) errand.check();
    }
  }
}

TEST_CASE("host threads call at once, on instances of their own") {
  check_concurrent_calls(Instance::is_separate, [](const auto& work) {
    std::latch start(callers);
    std::jthread threads[callers];
    for (int caller = 0; caller < callers; ++caller) {
      threads[caller] = std::jthread([&, caller] {
        start.arrive_and_wait();
        work(caller);
      });
    }
  });
}

#if defined(_OPENMP)
TEST_CASE("the threads of a user's OpenMP region call at once") {
  // Kokkos itself refuses to start a kernel on its OpenMP space there.
  check_concurrent_calls(detail::is_gpu_space<DefaultSpace>, [](const auto& work) {
#pragma omp parallel for num_threads(callers)
    for (int caller = 0; caller < callers; ++caller) work(caller);
  });
}
#endif

#if !defined(EPIFUSE_TEST_SANITIZED)
TEST_CASE("a call whose scratch cannot be allocated throws, and later calls work") {
  // More than any device has, or any host can address. The call fails before it touches its tensors.
  const std::int64_t columns = std::int64_t{1} << (detail::is_gpu_space<DefaultSpace> ? 38 : 47);
  for (const Target& target : default_space_targets()) {
    INFO(target.name);
    const Errand errand(families()[4], target);
    const Memory memory = errand.call.source.memory;
    auto* const start = static_cast<float*>(errand.target.block.data);
    const Tensor source{start, f32, {16, columns}, {0, 0}, memory};
    Chain chain;
    chain.push_back(column_sums(Tensor{start + 4, f32, {columns}, {1}, memory}));
    const Arguments huge{source, chain, {}};
    REQUIRE(test::explain(target, huge).workspace_bytes >= static_cast<std::size_t>(4 * columns));
    CHECK_THROWS_AS(test::run(target, huge), std::exception);
    errand.run(DefaultSpace{}, target.all_options());
    errand.check();
  }
}
#endif

#if defined(EPIFUSE_GPU_BACKEND)
TEST_CASE("a captured call runs at each replay, on the data of that time, and is not tuned") {
  const Scenario s = make_scenario(f32, {2}, {-1, 2});
  for_each_path([&](Options options) {
    const auto x = view_of<float*>(s, s.source);
    const auto y = view_of<float*>(s, s.destination);
    Tuner tuner;
    options.tuner = &tuner;
    Capture capture;
    capture.record([&](const DefaultSpace& space) { activate(space, relu(), x, y, options); });
    CHECK(tuner.size() == 0);
    CHECK((read(to_tensor(y)) == Values(2, unwritten)));
    capture.replay();
    CHECK((read(to_tensor(y)) == Values({0, 2})));
    write(to_tensor(x), {3, -4});
    capture.replay();
    CHECK((read(to_tensor(y)) == Values({3, 0})));
  });
}

TEST_CASE("a captured dropout draws a new mask from scalars in device memory") {
  Scenario s = random_scenario(f32, {40, 128});
  const Id residual = add_random(s, f32, s.shape());
  s.steps = {{.kind = Kind::dropout, .seed = 9}, binary_step(BinaryOp::add, residual), {Kind::layernorm}};
  const auto x = view_of<float**>(s, s.source);
  const auto r = view_of<float**>(s, residual);
  const auto y = view_of<float**>(s, s.destination);
  const DeviceScalar<float> p(0);
  const DeviceScalar<std::int64_t> seed(9);
  const DeviceScalar<std::int64_t> offset(0);
  for_each_path([&](const Options& options) {
    Capture capture;
    capture.record([&](const DefaultSpace& space) {
      bias_dropout_add_layernorm(space, x, none, dropout(p.view, seed.view, offset.view), r, none, none, y,
                                 {}, options);
    });
    for (const float probability : {0.25F, 0.5F}) {
      p.set(s.steps[0].p = probability);
      offset.set(++s.steps[0].offset);
      capture.replay();
      check_tensors(s, {{s.destination, to_tensor(y)}});
    }
  });
}

TEST_CASE("under capture a call that needs scratch takes it from a Workspace, or throws") {
  const Trial trial(norm_backward_scenario(Kind::layernorm, f32, 700, 64));
  const Scenario& s = trial.scenario();
  for (const Target& target : default_space_targets()) {
    INFO(target.name);
    const Arguments call = trial.prepare(target);
    const Workspace workspace = test::make_workspace(target, test::explain(target, call).workspace_bytes);
    Options options = target.all_options();
    Capture capture;
    capture.record([&](const DefaultSpace& space) {
      CHECK_THROWS_WITH_AS(epifuse::run(space, call.source | call.chain, call.destination, options),
                           doctest::Contains("workspace"), Error);
      options.workspace = &workspace;
      epifuse::run(space, call.source | call.chain, call.destination, options);
    });
    capture.replay();
    capture.replay();
    check_tensors(
        s, {{s.destination, call.destination}, {s.steps[0].dgamma, trial.tensor(target, s.steps[0].dgamma)}});
  }
}

TEST_CASE("every family of kernels is captured and replayed") {
  for (const Trial& trial : families()) {
    for (const Target& target : trial.variants(default_space_targets())) {
      INFO(target.name);
      const Errand errand(trial, target);
      const Workspace workspace =
          test::make_workspace(target, test::explain(target, errand.call).workspace_bytes);
      Options options = target.all_options();
      options.workspace = &workspace;
      Capture capture;
      capture.record([&](const DefaultSpace& space) { errand.run(space, options); });
      capture.replay();
      capture.replay();
      errand.check();
    }
  }
}

TEST_CASE("a launch that fails throws, and later calls work") {
  const Errand errand(families().front(), {"gpu", true});
  const Instance instance;
  Kokkos::fence();
  // Waiting for a stream under capture spoils the capture, and the stream then refuses every launch.
  require_success(EPIFUSE_GPU(StreamBeginCapture)(instance.stream(), EPIFUSE_GPU(StreamCaptureModeGlobal)));
  CHECK(static_cast<int>(EPIFUSE_GPU(StreamSynchronize)(instance.stream())) != 0);
  CHECK_THROWS_WITH_AS(errand.run(instance.space(), {}), doctest::Contains("launching a kernel"), Error);
  EPIFUSE_GPU(Graph_t) graph = nullptr;
  CHECK(static_cast<int>(EPIFUSE_GPU(StreamEndCapture)(instance.stream(), &graph)) != 0);
  static_cast<void>(EPIFUSE_GPU(GetLastError)());
  errand.run(instance.space(), {});
  errand.check();
}
#endif

}  // namespace
}  // namespace epifuse::test
