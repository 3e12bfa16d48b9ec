// Pipelines built with | from typed Views. In a GPU build each distinct chain here compiles its own kernels.
#include "kokkos/views.hpp"

namespace epifuse::test {
namespace {

using Left = Kokkos::LayoutLeft;
using Right = Kokkos::LayoutRight;

/// A functor whose state is in a View.
struct Affine {
  ViewOf<const float*> coefficients;

  template <class Real>
  KOKKOS_FUNCTION Real operator()(Real x) const {
    return coefficients(0) * x + coefficients(1);
  }
};

/// A functor with a state of its own, which calls a built-in formula.
struct Leaky {
  float slope;

  template <class Real>
  KOKKOS_FUNCTION Real operator()(Real x) const {
    return math::relu(x, slope);
  }
};

const Step leaky_step = activation_step({Algorithm::relu, 0.25});

/// Appends the steps that the returned functor equals.
Affine append_affine(Scenario& s) {
  s.steps.push_back({.kind = Kind::binary, .op = BinaryOp::mul, .scale = 1.5});
  s.steps.push_back({.kind = Kind::binary, .op = BinaryOp::add, .scale = -0.25});
  return {view_of<float*>(s, s.add(f32, {2}, {1.5, -0.25}))};
}

TEST_CASE("a pipeline takes Views of every layout, and leaves the rest of a subview's parent alone") {
  constexpr int rows = 37;
  constexpr int width = 72;
  Scenario s = random_scenario(f16, {rows, width});
  const Id columns = add_random(s, f32, {width});
  const Id residual = add_random(s, f16, s.shape());
  s.steps = {binary_step(BinaryOp::add, columns),
             activation_step({Algorithm::gelu_erf}),
             {Kind::binary, residual, Function{Algorithm::relu}}};
  const ViewOf<const float*> b = view_of<float*>(s, columns);
  const auto d = view_of<Half**>(s, residual);

  for_each_path([&](const Options& options) {
    const auto check_views = [&](const auto& x, const auto& y) {
      run(DefaultSpace{}, x | add(b) | gelu_erf() | add(d | relu()), y, options);
      check_tensors(s, {{s.destination, to_tensor(y)}});
    };
    check_views(view_of<Half**, Right>(s, s.source), view_of<Half**, Right>(s, s.destination));
    check_views(view_of<Half**, Left>(s, s.source), view_of<Half**, Left>(s, s.destination));

    const ViewOf<Half***> parent(uninitialized(), rows, width + 1, 3);
    write(to_tensor(parent), Values(parent.size(), unwritten));
    const auto plane = [&](int k) {
      return Kokkos::subview(parent, Kokkos::ALL, std::pair(1, width + 1), k);
    };
    write(to_tensor(plane(0)), s.arrays[s.source].values);
    const Values before = read(to_tensor(parent));
    check_views(plane(0), plane(1));
    write(to_tensor(plane(1)), s.arrays[s.destination].values);
    CHECK((read(to_tensor(parent)) == before));
  });
}

TEST_CASE("a stored pipeline keeps its Views, and reads its scalars when it runs") {
  Scenario s = make_scenario(s32, {19, 48}, Random(1).values(1000, -3000, 3000));
  s.arrays[s.destination].type = s8;
  const Id scales = add_random(s, f32, {48});
  const Id mask = s.add(u8, s.shape());
  s.steps = {{.kind = Kind::scale, .tensor = scales, .scale = 0x1p-10},
             {.kind = Kind::dropout, .tensor = mask, .p = 0.25F, .seed = -5},
             activation_step({Algorithm::tanh}),
             {.kind = Kind::quantize, .scale = 0.01, .zero_point = 3}};
  const DeviceScalar<std::int64_t> offset(0);
  const auto kept = view_of<std::uint8_t**>(s, mask);
  const auto pipeline = view_of<std::int32_t**>(s, s.source) |
                        scale(DeviceScalar(0x1p-10F).view, view_of<float*>(s, scales)) |
                        dropout(DeviceScalar(0.25F).view, -5, offset.view, kept) | epifuse::tanh() |
                        quantize(0.01, DeviceScalar(3).view);
  // Had the pipeline let go of its Views, these would take their memory.
  const auto others = std::tuple(view_of<std::int32_t**>(s, s.destination),
                                 view_of<float*>(s, s.add(f32, {48})), DeviceScalar(0.0F));

  for_each_path([&](const Options& options) {
    offset.set(++s.steps[1].offset);
    const auto y = view_of<std::int8_t**>(s, s.destination);
    run(DefaultSpace{}, pipeline, y, options);
    check_tensors(s, {{s.destination, to_tensor(y)}, {mask, to_tensor(kept)}});
  });
}

TEST_CASE("a chain keeps its Views") {
  Scenario s = random_scenario(f32, {5, 300});
  s.steps = {{Kind::bias, add_random(s, f32, {300})}};
  Chain chain;
  chain.push_back(bias(view_of<float*>(s, s.steps[0].tensor)));
  const auto other = view_of<float*>(s, s.add(f32, {300}));
  const auto x = view_of<float**>(s, s.source);
  run(DefaultSpace{}, x | chain, x);
  check_tensors(s, {{s.destination, to_tensor(x)}});
}

TEST_CASE("functors with state compose with other stages") {
  for (const std::int64_t width : {64, 67}) {
    Scenario s = random_scenario(f32, {33, width});
    const Id columns = add_random(s, f32, {width});
    s.steps = {{Kind::bias, columns}};
    const Affine affine = append_affine(s);
    s.steps.insert(s.steps.end(), {{.kind = Kind::dropout, .p = 0.5F, .seed = 1, .offset = 2}, leaky_step});
    const auto pipeline = view_of<float**>(s, s.source) | bias(view_of<float*>(s, columns)) | map(affine) |
                          dropout(0.5F, 1, 2) | map(Leaky{0.25F});
    for_each_path([&](const Options& options) {
      const auto y = view_of<float**>(s, s.destination);
      run(DefaultSpace{}, pipeline, y, options);
      check_tensors(s, {{s.destination, to_tensor(y)}});
    });
  }
}

template <class ViewLayout>
void check_functors_round_a_norm(std::int64_t rows, std::int64_t width) {
  Scenario s = norm_scenario(Kind::layernorm, f64, rows, width);
  const Step norm = s.steps[0];
  s.steps.clear();
  const Affine affine = append_affine(s);
  s.steps.insert(s.steps.end(), {norm, leaky_step});
  for_each_path([&](const Options& options) {
    const auto x = view_of<double**, ViewLayout>(s, s.source);
    const auto means = view_of<double*>(s, norm.mean);
    run(DefaultSpace{},
        x | map(affine) |
            layernorm(view_of<double*>(s, norm.gamma), view_of<double*>(s, norm.beta), {}, mean(means)) |
            map(Leaky{0.25F}),
        x, options);
    check_tensors(s, {{s.destination, to_tensor(x)}, {norm.mean, to_tensor(means)}});
  });
}

TEST_CASE("functors come before and after a norm, in f64 and in place") {
  for (const std::int64_t width : {13, 256, 9001}) {
    check_functors_round_a_norm<Right>(6, width);
    check_functors_round_a_norm<Left>(6, width);
  }
}

TEST_CASE("a backward norm gives f32 gradients for 16-bit Views") {
  const Scenario s = norm_backward_scenario(Kind::rmsnorm, bf16, 131, 96);
  const Step& step = s.steps[0];
  for_each_path([&](const Options& options) {
    const auto dx = view_of<BFloat16**>(s, s.destination);
    const auto dgamma = view_of<float*>(s, step.dgamma);
    run(DefaultSpace{},
        view_of<BFloat16**>(s, s.source) | rmsnorm_backward(view_of<BFloat16**>(s, step.tensor),
                                                            view_of<BFloat16*>(s, step.gamma), dgamma, none,
                                                            {}, inv_std(view_of<float*>(s, step.inv_std))),
        dx, options);
    check_tensors(s, {{s.destination, to_tensor(dx)}, {step.dgamma, to_tensor(dgamma)}});
  });
}

TEST_CASE("a tunable pipeline is right in every configuration, and when it is tuned") {
  const Scenario s = random_scenario(f32, {64, 160}, {leaky_step});
  const auto x = view_of<float**>(s, s.source);
  const auto pipeline = tunable(x | map(Leaky{0.25F}));
  const auto check_options = [&](const Options& options) {
    const auto y = view_of<float**>(s, s.destination);
    run(DefaultSpace{}, pipeline, y, options);
    check_tensors(s, {{s.destination, to_tensor(y)}});
  };
  const std::vector<std::string> candidates = explain(DefaultSpace{}, pipeline, x).candidates;
  for (const std::string& candidate : candidates) {
    INFO(candidate);
    check_options({.configuration = candidate});
  }
  Tuner tuner;
  check_options({.tuner = &tuner});
  if (detail::is_gpu_space<DefaultSpace>) {
    // Four block sizes by at least the three packs that fit 16 bytes.
    CHECK(candidates.size() >= 12);
    CHECK(tuner.size() == 1);
  }
}

TEST_CASE("a functor that gives only float is refused in an f64 pipeline") {
  using Host = Kokkos::DefaultHostExecutionSpace;
  const Kokkos::View<double*, Kokkos::HostSpace> x("x", 3);
  const auto halve = [](float value) { return value / 2; };
  CHECK_THROWS_WITH_AS(run(Host{}, x | map(halve), x), doctest::Contains("stage 1 (map)"), Error);
}

}  // namespace
}  // namespace epifuse::test
