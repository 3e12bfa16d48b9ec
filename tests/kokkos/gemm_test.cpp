// Products of typed Views: the named ops, and pipelines built with |, for which a GPU build compiles kernels.
#include "kokkos/views.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

/// Calls `function(options)` in each way of multiplying that `pipeline` has on the default space.
template <class P, class Y, class Function>
void for_each_candidate(const P& pipeline, const Y& y, const Function& function) {
  for_each_path([&](Options options) {
    function(options);
    if (!detail::is_gpu_space<DefaultSpace>) return;
    const std::vector<std::string> candidates = explain(DefaultSpace{}, pipeline, y, options).candidates;
    for (const std::string& candidate : candidates) {
      INFO(candidate);
      options.configuration = candidate;
      function(options);
    }
  });
}

template <class T, class ViewLayout>
void check_named_products(DataType type, std::int64_t m, std::int64_t n, std::int64_t k) {
  Scenario s = layer_scenario(type, m, n, k);
  const Step biased = s.steps[0];
  const Step rectified = s.steps[1];
  const Step added = s.steps[2];
  const Step normed = s.steps[3];
  const Id mean_id = s.add(f32, {m});
  const Id spread_id = s.add(f32, {m});
  const auto matrix = [&](Id id) { return view_of<T**, ViewLayout>(s, id); };
  const auto a = matrix(s.source);
  const auto b = matrix(s.factor);
  const auto d = matrix(added.tensor);
  const auto y = matrix(s.destination);
  const auto c = view_of<T*>(s, biased.tensor);
  const auto gamma = view_of<T*>(s, normed.gamma);
  const auto beta = view_of<T*>(s, normed.beta);
  const auto means = view_of<float*>(s, mean_id);
  const auto spreads = view_of<float*>(s, spread_id);
  const auto expect = [&](std::vector<Step> steps) {
    s.steps = std::move(steps);
    check_tensors(s, {{s.destination, to_tensor(y)}});
  };
  const auto expect_statistics = [&] {
    check_tensors(s, {{mean_id, to_tensor(means)}, {spread_id, to_tensor(spreads)}});
  };
  const Step squashed = activation_step({Algorithm::tanh});
  const DefaultSpace space;

  for_each_path([&](const Options& options) {
    gemm(space, a, b, none, y, options);
    expect({});
    gemm(space, a, b, bias(c) | epifuse::tanh() | add(d), y, options);
    expect({biased, squashed, added});
    gemm_bias_gelu(space, a, b, c, y, options);
    expect({biased, activation_step({Algorithm::gelu_tanh})});
    gemm_layernorm(space, a, b, c, relu(), d, gamma, beta, none, y, {}, options);
    expect({biased, rectified, added, normed});
    gemm_layernorm(space, a, b, none, none, none, none, none, epifuse::tanh(), y, {0.5}, options);
    expect({{.kind = Kind::layernorm, .epsilon = 0.5}, squashed});
    gemm_reduce(space, a, b, c, relu(), d, y, mean(means), variance(spreads), options);
    expect(
        {biased, rectified, added, {.kind = Kind::row_statistics, .mean = mean_id, .variance = spread_id}});
    expect_statistics();
    gemm_reduce(space, a, b, c, none, d | relu(), y, mean(means), mean_square(spreads), options);
    expect({biased,
            {Kind::binary, added.tensor, Function{Algorithm::relu}},
            {.kind = Kind::row_statistics, .mean = mean_id, .mean_square = spread_id}});
    expect_statistics();
  });
}

TEST_CASE("each named product is its pipeline") {
  for (const std::int64_t n : {50, 64, 264}) {
    check_named_products<double, Kokkos::LayoutLeft>(f64, 24, n, 13);
    check_named_products<Half, Kokkos::LayoutRight>(f16, 24, n, 32);
  }
}

TEST_CASE("a named product is named in its errors") {
  const ViewOf<float**> a(uninitialized(), 4, 6);
  const ViewOf<float**> y(uninitialized(), 4, 6);
  CHECK_THROWS_WITH_AS(gemm_bias_gelu(DefaultSpace{}, a, a, none, y),
                       doctest::Contains("epifuse::gemm_bias_gelu: matmul of a [4, 6] and b [4, 6]"), Error);
}

/// A functor with a state of its own.
struct Floor {
  float lowest;

  template <class Real>
  KOKKOS_FUNCTION Real operator()(Real x) const {
    return x < lowest ? Real(lowest) : x;
  }
};

TEST_CASE("a functor and a norm follow a product with transposed weights, in place on the residual") {
  for (const std::int64_t n : {50, 128, 300}) {
    Scenario s = in_place_on_residual(layer_scenario(f16, 150, n, 40));
    s.steps[1] = {.kind = Kind::binary, .op = BinaryOp::max, .scale = -0.5};
    const ViewOf<Half**> weights(uninitialized(), n, 40);
    write(to_tensor(transpose(weights)), s.arrays[s.factor].values);
    const auto y = view_of<Half**>(s, s.destination);
    const auto pipeline = matmul(ViewOf<const Half**>(view_of<Half**>(s, s.source)), transpose(weights)) |
                          bias(view_of<Half*>(s, s.steps[0].tensor)) | map(Floor{-0.5F}) | add(y) |
                          layernorm(view_of<Half*>(s, s.steps[3].gamma), view_of<Half*>(s, s.steps[3].beta));
    for_each_candidate(pipeline, y, [&](const Options& options) {
      write(to_tensor(y), s.arrays[s.destination].values);
      run(DefaultSpace{}, pipeline, y, options);
      check_tensors(s, {{s.destination, to_tensor(y)}});
    });
  }
}

template <class ViewLayout>
void check_dropped_gradient(std::int64_t m, std::int64_t n, std::int64_t k) {
  Scenario s = product_scenario(bf16, m, n, k);
  s.arrays[s.destination].type = bf16;
  s.steps = {{.kind = Kind::dropout, .p = 0.25F, .seed = 7, .offset = 3},
             {Kind::column_sums, s.add(f32, {n})}};
  const auto matrix = [&](Id id) { return view_of<BFloat16**, ViewLayout>(s, id); };
  const auto y = matrix(s.destination);
  const Id sums_id = s.steps[1].tensor;
  const auto sums = view_of<float*>(s, sums_id);
  const auto pipeline = matmul(matrix(s.source), matrix(s.factor)) | dropout(0.25F, 7, 3) | column_sums(sums);
  for_each_candidate(pipeline, y, [&](const Options& options) {
    write(to_tensor(y), s.arrays[s.destination].values);
    write(to_tensor(sums), s.arrays[sums_id].values);
    run(DefaultSpace{}, pipeline, y, options);
    check_tensors(s, {{s.destination, to_tensor(y)}, {sums_id, to_tensor(sums)}});
  });
}

TEST_CASE("dropout and column sums follow a product of Views in either layout") {
  for (const std::int64_t n : {50, 64, 200}) check_dropped_gradient<Kokkos::LayoutRight>(300, n, 24);
  for (const std::int64_t m : {300, 301}) check_dropped_gradient<Kokkos::LayoutLeft>(m, 64, 24);
}

TEST_CASE("a product of Views alone is a pipeline: the gradient of column-major weights") {
  const Scenario s = product_scenario(f64, 13, 50, 3001);
  const ViewOf<double**, Kokkos::LayoutLeft> x(uninitialized(), 3001, 13);
  write(to_tensor(transpose(x)), s.arrays[s.source].values);
  const auto product = matmul(transpose(x), view_of<double**, Kokkos::LayoutLeft>(s, s.factor));
  const auto gradient = view_of<double**, Kokkos::LayoutLeft>(s, s.destination);
  for_each_candidate(product, gradient, [&](const Options& options) {
    write(to_tensor(gradient), s.arrays[s.destination].values);
    run(DefaultSpace{}, product, gradient, options);
    check_tensors(s, {{s.destination, to_tensor(gradient)}});
  });
}

TEST_CASE("a bare product of integer Views is exact beyond the bits of f32") {
  const Scenario s = product_scenario(u8, 9, 20, 2001);
  const auto product = matmul(view_of<std::uint8_t**>(s, s.source), view_of<std::uint8_t**>(s, s.factor));
  const auto y = view_of<std::int32_t**>(s, s.destination);
  for_each_candidate(product, y, [&](const Options& options) {
    write(to_tensor(y), s.arrays[s.destination].values);
    run(DefaultSpace{}, product, y, options);
    check_tensors(s, {{s.destination, to_tensor(y)}});
  });
}

}  // namespace
}  // namespace epifuse::test
