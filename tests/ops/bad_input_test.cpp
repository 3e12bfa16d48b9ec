// Each refusal names the call, the stage and the argument, and leaves all memory as it was.
#include <functional>

#include <epifuse/ops/stages.hpp>

#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

/// A 4 x 6 call whose first stage is a valid tap, which would show if anything ran before the refusal.
struct Attempt : Scenario {
  explicit Attempt(const Shape& shape = {4, 6}) : Scenario(random_scenario(f32, shape)) {
    steps = {{Kind::store, add(f32, shape)}};
  }

  Id of(const Shape& shape, DataType type = f32) { return add(type, shape, {1}); }

  void refuses(const Step& step, const std::vector<std::string>& phrases) const {
    Scenario longer = *this;
    longer.steps.push_back(step);
    check_refused(longer, phrases);
  }

  /// For faults that a scenario cannot describe.
  void refuses_changed(const std::function<void(Arguments&)>& change,
                       const std::vector<std::string>& phrases) const {
    const Trial trial(*this);
    for (const Target& target : targets()) {
      Arguments arguments = trial.prepare(target);
      change(arguments);
      check_refused(trial, target, arguments, phrases);
    }
  }
};

TEST_CASE("a wrong shape is refused with both shapes") {
  Attempt a;
  a.refuses({Kind::bias, a.of({5})}, {"stage 2 (bias)", "bias has shape [5]", "[4, 6]"});
  a.refuses(binary_step(BinaryOp::mul, a.of({2, 6})), {"stage 2 (mul)", "operand", "[2, 6]", "[4, 6]"});
  a.refuses(binary_step(BinaryOp::add, a.of({2, 4, 6})), {"stage 2 (add)", "[2, 4, 6]", "[4, 6]"});
  a.refuses({.kind = Kind::select, .condition = a.of({4}, s8)}, {"stage 2 (select)", "condition", "[4]"});
  a.refuses({Kind::scale, a.of({7})}, {"stage 2 (scale)", "weight_scale", "[7]"});
  a.refuses({Kind::backward, a.of({6}), Function{Algorithm::tanh}},
            {"stage 2 (backward)", "x has shape [6]", "[4, 6]"});
  a.refuses({Kind::dropout, a.of({24}, u8)}, {"stage 2 (dropout)", "mask", "[24]", "[4, 6]"});
  a.refuses({Kind::store, a.of({1, 6})}, {"stage 2 (store)", "output", "[1, 6]"});
  a.refuses({Kind::column_sums, a.of({4})}, {"stage 2 (column_sums)", "sums", "[4]", "[6]"});
  a.refuses({.kind = Kind::layernorm, .gamma = a.of({1})}, {"stage 2 (layernorm)", "gamma", "[1]", "[6]"});
  a.refuses({.kind = Kind::rmsnorm, .beta = a.of({6}), .axis = 0}, {"stage 2 (rmsnorm)", "beta", "[4, 6]"});
  a.refuses({.kind = Kind::layernorm, .mean = a.of({6})}, {"stage 2 (layernorm)", "mean", "[6]", "[4]"});
  a.refuses({.kind = Kind::rmsnorm_backward, .tensor = a.source, .dgamma = a.of({5}), .variance = a.of({4})},
            {"stage 2 (rmsnorm_backward)", "dgamma", "[5]", "[6]"});
  a.destination = a.of({6, 4});
  check_refused(a, {"the destination", "[6, 4]", "[4, 6]"});
}

TEST_CASE("a wrong shape is refused even when the source is empty") {
  Attempt a({0, 6});
  a.refuses({Kind::bias, a.of({5})}, {"stage 2 (bias)", "[5]", "[0, 6]"});
}

TEST_CASE("p outside [0, 1] is refused") {
  Attempt a;
  for (const float p : {-1e-9F, 1.0001F, NAN}) {
    a.refuses({.kind = Kind::dropout, .p = p}, {"stage 2 (dropout)", "p must be in [0, 1]"});
    a.refuses({.kind = Kind::dropout_backward, .tensor = a.of({4, 6}, u8), .p = p},
              {"stage 2 (dropout_backward)", "p must"});
  }
}

TEST_CASE("a dropout block outside its global tensor is refused") {
  const Attempt a;
  a.refuses({.kind = Kind::dropout, .dropout = {.first_index = -1}}, {"stage 2 (dropout)", "first_index"});
  for (const Shape& origin : {Shape{5, 0}, Shape{0, -1}, Shape{0}, Shape{}}) {
    a.refuses({.kind = Kind::dropout, .dropout = {.global_shape = {8, 6}, .origin = origin}},
              {"stage 2 (dropout)", "origin", "[8, 6]"});
  }
}

TEST_CASE("a negative epsilon and an axis out of range are refused") {
  Attempt a;
  for (const double epsilon : {-1e-5, nan}) {
    a.refuses({.kind = Kind::layernorm, .epsilon = epsilon}, {"stage 2 (layernorm)", "epsilon"});
    a.refuses({.kind = Kind::normalize, .variance = a.of({4}), .epsilon = epsilon},
              {"stage 2 (normalize)", "epsilon"});
  }
  for (const int axis : {2, -3})
    a.refuses({.kind = Kind::rmsnorm, .axis = axis}, {"stage 2 (rmsnorm)", "axis", "[4, 6]"});
}

TEST_CASE("an activation's restrictions are enforced") {
  using enum Algorithm;
  const Attempt a;
  a.refuses(activation_step({soft_relu, 0}), {"stage 2 (soft_relu)", "alpha"});
  a.refuses(activation_step({clip, 2, 1}), {"stage 2 (clip)", "alpha 2", "beta 1"});
  a.refuses({Kind::binary, a.source, Function{clip_v2, 2, 1}}, {"stage 2 (add)", "clip_v2"});
  a.refuses({Kind::backward, a.source, Function{round}}, {"stage 2 (backward)", "round"});
  for (const Function& f : {Function{relu, -1}, Function{elu, -1}, Function{clip}, Function{mish}}) {
    a.refuses({Kind::backward_from_output, a.source, f},
              {"stage 2 (backward_from_output)", name(f.algorithm)});
  }
  a.refuses(activation_step({static_cast<Algorithm>(200)}), {"stage 2", "no such algorithm"});
}

TEST_CASE("a destination scale of zero is refused") {
  // The last is zero only once it is an f32.
  for (const double scale : {0.0, nan, 1e-60})
    Attempt().refuses({.kind = Kind::quantize, .scale = scale}, {"stage 2 (quantize)", "scale"});
}

TEST_CASE("a 49th stage is refused") {
  Attempt a;
  a.steps.resize(48, activation_step({Algorithm::abs}));
  check(a);
  a.refuses(activation_step({Algorithm::tanh}), {"stage 49 (tanh)", "48"});
}

TEST_CASE("mx needs whole blocks, one scale for each, and an 8-bit float destination") {
  Attempt ragged({4, 48});
  ragged.arrays[ragged.destination].type = f8_e4m3;
  ragged.refuses({Kind::quantize_mx, ragged.of({4, 1}, e8m0)}, {"stage 2 (quantize_mx)", "32", "[4, 48]"});
  Attempt a({4, 64});
  a.refuses({Kind::quantize_mx, a.of({4, 2}, e8m0)}, {"stage 2 (quantize_mx)", "destination", "f32"});
  a.arrays[a.destination].type = f8_e5m2;
  a.refuses({Kind::quantize_mx, a.of({4, 1}, e8m0)}, {"scales", "[4, 1]", "[4, 2]"});
  a.refuses({Kind::quantize_mx, a.of({4, 2})}, {"scales", "e8m0", "f32"});
}

TEST_CASE("statistics must be wide, and those that the stage needs") {
  Attempt a;
  a.refuses({.kind = Kind::layernorm, .variance = a.of({4}, f16)},
            {"stage 2 (layernorm)", "variance", "f16"});
  a.refuses({.kind = Kind::normalize, .mean = a.of({4})}, {"stage 2 (normalize)", "variance"});
  a.refuses({.kind = Kind::normalize, .variance = a.of({4}), .inv_std = a.of({4})},
            {"stage 2 (normalize)", "exactly one"});
  a.refuses({.kind = Kind::layernorm_backward, .tensor = a.source, .inv_std = a.of({4})},
            {"stage 2 (layernorm_backward)", "mean"});
  a.refuses({.kind = Kind::rmsnorm_backward, .tensor = a.source, .mean = a.of({4}), .inv_std = a.of({4})},
            {"stage 2 (rmsnorm_backward)", "mean"});
}

TEST_CASE("a second row stage, or a second division into rows, is refused") {
  Attempt a;
  a.steps.push_back({Kind::layernorm});
  a.refuses({Kind::rmsnorm}, {"stage 3 (rmsnorm)", "stage 2 (layernorm)"});
  a.refuses({Kind::column_sums, a.of({4, 6})}, {"stage 3 (column_sums)", "rows"});
}

TEST_CASE("a call needs something to write, and sum needs a destination") {
  Attempt a;
  a.destination = absent;
  a.refuses({Kind::sum}, {"stage 2 (sum)", "destination"});
  a.steps.clear();
  a.refuses(activation_step({Algorithm::relu}), {"neither a destination nor a tap"});
}

TEST_CASE("a malformed Tensor is refused") {
  const Attempt a;
  a.refuses({Kind::backward, absent, Function{Algorithm::relu}}, {"stage 2 (backward)", "x", "absent"});
  a.refuses_changed([](Arguments& call) { call.source = {}; }, {"the source", "absent"});
  a.refuses_changed([](Arguments& call) { call.source.data = nullptr; }, {"the source", "null"});
  a.refuses_changed([](Arguments& call) { call.source.shape[0] = -4; }, {"the source", "[-4, 6]"});
  a.refuses_changed([](Arguments& call) { call.source.shape = {1LL << 40, 1LL << 40}; },
                    {"the source", "impossible"});
  a.refuses_changed([](Arguments& call) { call.source.shape = {0, 1LL << 60}; },
                    {"the source", "impossible"});
  for (const std::int64_t stride : {std::int64_t{1} << 62, std::numeric_limits<std::int64_t>::min()})
    a.refuses_changed([=](Arguments& call) { call.source.strides[0] = stride; }, {"the source", "no memory"});
  a.refuses_changed([](Arguments& call) { call.destination.strides = {1}; }, {"the destination", "stride"});
  a.refuses_changed([](Arguments& call) { call.source.type = s64; }, {"the source", "type"});
  a.refuses_changed([](Arguments& call) { call.source.data = static_cast<char*>(call.source.data) + 2; },
                    {"the source", "element size"});
}

TEST_CASE("memory that the space cannot reach is refused") {
  const auto swap_memory = [](Arguments& call) {
    call.source.memory = call.source.memory == Memory::host ? Memory::device : Memory::host;
  };
  Attempt().refuses_changed(swap_memory, {"the source", "cannot reach"});
}

TEST_CASE("a scalar in memory must be one element of the right type") {
  const Attempt a;
  a.refuses_changed([](Arguments& call) { call.chain.push_back(dropout(call.source, 1, 2)); },
                    {"stage 2 (dropout)", "p must", "one element"});
  const auto float_seed = [](Arguments& call) {
    call.chain.push_back(dropout(0.5F, Tensor::row_major(call.source.data, f32, {}), 2));
  };
  a.refuses_changed(float_seed, {"stage 2 (dropout)", "seed", "64-bit"});
  const auto odd_address = [](Arguments& call) {
    call.chain.push_back(dropout(Tensor::row_major(static_cast<char*>(call.source.data) + 1, f32, {}), 1, 2));
  };
  a.refuses_changed(odd_address, {"stage 2 (dropout)", "p must", "multiple of its size"});
}

TEST_CASE("outputs that overlap other tensors are refused") {
  Attempt a;
  const auto shifted = [](Arguments& call) {
    call.destination.data = static_cast<float*>(call.source.data) + 1;
  };
  a.refuses_changed(shifted, {"the destination", "overlaps", "the source"});
  const auto transposed = [](Arguments& call) {
    call.destination = Tensor::column_major(call.source.data, f32, {4, 6});
  };
  a.refuses_changed(transposed, {"the destination", "overlaps", "the source"});
  const auto narrower = [](Arguments& call) {
    call.destination = Tensor::row_major(call.source.data, f16, {4, 6});
  };
  a.refuses_changed(narrower, {"the destination", "overlaps", "the source"});
  const auto first_row = [](Arguments& call) {
    call.chain.push_back(bias(Tensor::row_major(call.destination.data, f32, {6})));
  };
  a.refuses_changed(first_row, {"the destination", "overlaps", "stage 2 (bias)"});
  const auto scalar_inside = [](Arguments& call) {
    call.chain.push_back(sum(Tensor::row_major(call.destination.data, f32, {})));
  };
  a.refuses_changed(scalar_inside, {"stage 2 (sum)", "scalar", "the destination"});
  a.refuses_changed([](Arguments& call) { call.destination.strides[0] = 0; },
                    {"the destination", "overlaps itself"});
  a.refuses({Kind::store, a.destination}, {"stage 2 (store)", "the destination"});
  a.refuses(binary_step(BinaryOp::add, a.steps[0].tensor),
            {"stage 1 (store)", "stage 2 (add)", "before it is read"});
  const Id statistic = a.of({4});
  a.refuses({.kind = Kind::layernorm, .mean = statistic, .variance = statistic},
            {"stage 2 (layernorm)", "mean", "variance"});
}

TEST_CASE("the operand wrappers check the rank") {
  const Tensor vector = Tensor::row_major(nullptr, f32, {0});
  CHECK_THROWS_WITH_AS(to_tensor(transpose(vector)), doctest::Contains("transpose"), Error);
  CHECK_THROWS_WITH_AS(to_tensor(per_column(per_row(vector))), doctest::Contains("per_column"), Error);
  CHECK_THROWS_AS(Shape({1, 1, 1, 1, 1, 1, 1}), Error);
}

}  // namespace
}  // namespace epifuse::test
