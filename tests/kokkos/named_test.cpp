// The named ops, which compile no kernels, and how calls behave towards Kokkos.
#include "kokkos/views.hpp"

namespace epifuse::test {
namespace {

template <class T, class ViewLayout>
void check_named_ops(DataType type) {
  constexpr std::int64_t rows = 21;
  constexpr std::int64_t width = 136;
  Scenario s = random_scenario(type, {rows, width});
  const Id other_id = add_random(s, type, s.shape());
  const Id bias_id = add_random(s, type, {width});
  const Id gamma_id = add_random(s, type, {width});
  const Id beta_id = add_random(s, type, {width});
  const Id mean_id = add_random(s, f32, {rows}, -1, 1);
  const Id square_id = add_random(s, f32, {rows}, 2, 3);
  const Id sum_id = s.add(type, s.shape());
  const auto matrix = [&](Id id) { return view_of<T**, ViewLayout>(s, id); };
  const auto x = matrix(s.source);
  const auto other = matrix(other_id);
  const auto y = matrix(s.destination);
  const auto total = matrix(sum_id);
  const auto b = view_of<T*>(s, bias_id);
  const auto gamma = view_of<T*>(s, gamma_id);
  const auto beta = view_of<T*>(s, beta_id);
  const auto expect = [&](std::vector<Step> steps) {
    s.steps = std::move(steps);
    check_tensors(s, {{s.destination, to_tensor(y)}});
  };
  const Step biased{Kind::bias, bias_id};
  const Step gelu = activation_step({Algorithm::gelu_tanh});
  const Step dropped{.kind = Kind::dropout, .p = 0.1F, .seed = 4, .offset = 5};
  const Step added = binary_step(BinaryOp::add, other_id);
  const Step normed{.kind = Kind::layernorm, .gamma = gamma_id, .beta = beta_id, .epsilon = 0.5};
  const DefaultSpace space;

  for_each_path([&](const Options& options) {
    activate(space, elu(0.5), x, y, options);
    expect({activation_step({Algorithm::elu, 0.5})});
    activate_backward(space, mish(), other, x, y, options);
    expect({{Kind::backward, other_id, Function{Algorithm::mish}}});
    fast_gelu(space, x, b, y, options);
    expect({biased, gelu});
    fast_gelu(space, x, none, y, options);
    expect({gelu});
    bias_gelu_dropout(space, x, b, dropout(0.1F, 4, 5), y, options);
    expect({biased, gelu, dropped});
    layernorm(space, x, gamma, beta, y, {0.5}, options);
    expect({normed});
    rmsnorm(space, x, gamma, y, {}, options);
    expect({{.kind = Kind::rmsnorm, .gamma = gamma_id}});
    skip_layernorm(space, x, b, other, gamma, beta, total, y, {0.5}, options);
    expect({biased, added, {Kind::store, sum_id}, normed});
    check_tensors(s, {{sum_id, to_tensor(total)}});
    bias_dropout_add_layernorm(space, x, b, dropout(0.1F, 4, 5), other, gamma, beta, y, {0.5}, options);
    expect({biased, dropped, added, normed});
    normalize(space, x, view_of<float*>(s, mean_id), view_of<float*>(s, square_id), gamma, beta, y, 0.25,
              options);
    expect({{.kind = Kind::normalize,
             .gamma = gamma_id,
             .beta = beta_id,
             .mean = mean_id,
             .mean_square = square_id,
             .epsilon = 0.25}});
  });
}

TEST_CASE("each named op is its pipeline") { check_named_ops<double, Kokkos::LayoutLeft>(f64); }

TEST_CASE("named ops take 16-bit Views, Kokkos' own where they are two bytes") {
#if defined(EPIFUSE_GPU_BACKEND)
  check_named_ops<Kokkos::Experimental::half_t, Kokkos::LayoutRight>(f16);
#else
  check_named_ops<Half, Kokkos::LayoutRight>(f16);
#endif
}

TEST_CASE("a named op is named in its errors") {
  const ViewOf<float**> x(uninitialized(), 4, 6);
  const ViewOf<float*> wrong(uninitialized(), 5);
  CHECK_THROWS_WITH_AS(fast_gelu(DefaultSpace{}, x, wrong, x),
                       doctest::Contains("epifuse::fast_gelu: stage 1 (bias): bias has shape [5]"), Error);
  CHECK_THROWS_WITH_AS(layernorm(DefaultSpace{}, x, none, wrong, x),
                       doctest::Contains("epifuse::layernorm: stage 1 (layernorm): beta"), Error);
}

TEST_CASE("empty Views succeed") {
  const ViewOf<float**> x(uninitialized(), 4, 0);
  CHECK_NOTHROW(fast_gelu(DefaultSpace{}, x, ViewOf<float*>(), x));
  CHECK_NOTHROW(layernorm(DefaultSpace{}, x, none, none, x));
}

TEST_CASE("each call sees all that the one before it wrote, with no fence between them") {
  constexpr std::int64_t side = 768;
  constexpr int calls = 60;
  Scenario s = make_scenario(f32, {side, side}, {1, 2, 3, 4, 5, 6, 7});
  const Id ones = s.add(f32, {side}, {1});
  const auto one = view_of<float*>(s, ones);
  for_each_path([&](const Options& options) {
    const auto a = view_of<float**>(s, s.source);
    const auto b = view_of<float**>(s, s.source);
    // The first tiles of each call read what the last ones of the call before wrote.
    Tensor reversed = to_tensor(a);
    reversed.data = a.data() + (side - 1) * side;
    reversed.strides[0] = -side;
    for (int call = 0; call < calls; call += 2) {
      activate(DefaultSpace{}, linear(1, 1), reversed, b, options);
      run(DefaultSpace{}, transpose(to_tensor(b)) | add(one), transpose(to_tensor(a)), options);
    }
    Values expected = s.arrays[s.source].values;
    for (double& value : expected) value += calls;
    CHECK(read(to_tensor(a)) == expected);
  });
}

/// What a Kokkos tool sees while one of these exists.
struct Observer {
  static inline std::vector<std::string> labels;
  static inline int ended = 0;
  static inline int allocations = 0;

  Observer() {
    labels.clear();
    ended = allocations = 0;
    set_callbacks([](const char* label, std::uint32_t, std::uint64_t*) { labels.emplace_back(label); },
                  [](std::uint64_t) { ++ended; },
                  [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t bytes) {
                    // Kokkos reports a request for no scratch at each launch of a TeamPolicy on a GPU.
                    if (bytes > 0) ++allocations;
                  });
  }
  ~Observer() { set_callbacks(nullptr, nullptr, nullptr); }

  static void set_callbacks(Kokkos::Tools::beginFunction begin, Kokkos::Tools::endFunction end,
                            Kokkos::Tools::allocateDataFunction allocate) {
    Kokkos::Tools::Experimental::set_begin_parallel_for_callback(begin);
    Kokkos::Tools::Experimental::set_end_parallel_for_callback(end);
    Kokkos::Tools::Experimental::set_allocate_data_callback(allocate);
  }
};

TEST_CASE("Kokkos Tools see every kernel under the op's name") {
  const Scenario s = random_scenario(f32, {8, 64});
  const auto x = view_of<float**>(s, s.source);
  for_each_path([&](const Options& options) {
    const Observer observer;
    layernorm(DefaultSpace{}, x, none, none, x, {}, options);
    REQUIRE_FALSE(Observer::labels.empty());
    CHECK(Observer::ended == std::ssize(Observer::labels));
    for (const std::string& label : Observer::labels)
      CHECK_MESSAGE(label.starts_with("epifuse::layernorm"), label);
  });
}

TEST_CASE("a call that needs scratch allocates none the second time") {
  const Trial trial(norm_backward_scenario(Kind::layernorm, f32, 700, 64));
  for (const Target& target : targets()) {
    const Arguments arguments = trial.prepare(target);
    test::run(target, arguments);
    const Observer observer;
    test::run(target, arguments);
    CHECK_MESSAGE(Observer::allocations == 0, target.name);
  }
}

}  // namespace
}  // namespace epifuse::test
