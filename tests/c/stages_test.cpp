// Every stage of the C API gives the bits of its C++ twin, whose values the other suites check.
#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <vector>

#include <epifuse/epifuse.h>
#include <epifuse/epifuse.hpp>

namespace {

namespace ef = epifuse;
using Stages = std::vector<epifuse_stage>;

constexpr std::int64_t rows = 6;
constexpr std::int64_t columns = 64;

/// One tensor, as each API describes it.
struct Both {
  epifuse_tensor c;
  ef::Tensor cpp;
};

/// All tensors lie in one block of the backend's memory, so that one comparison covers every output.
class Tensors {
 public:
  Tensors() : initial_(1 << 16) { REQUIRE(epifuse_allocate(memory_, initial_.size(), &block_) == 0); }
  Tensors(const Tensors&) = delete;
  Tensors& operator=(const Tensors&) = delete;
  ~Tensors() { epifuse_free(block_); }

  /// Its values lie between `least` and `least` + 3.
  template <class T>
  Both make(int type, const ef::Shape& shape, double least = -1.5) {
    void* const data = static_cast<char*>(block_) + used_;
    for (std::int64_t i = 0; i < shape.size(); ++i, used_ += sizeof(T)) {
      const auto value = static_cast<T>(least + std::fmod(0.377 * static_cast<double>(used_), 3));
      std::memcpy(&initial_.at(used_), &value, sizeof(T));
    }
    used_ += 64 - used_ % 64;
    const auto cpp_type = std::is_same_v<T, std::int64_t> ? ef::DataType::s64 : ef::data_type_of<T>;
    return {epifuse_row_major(data, memory_, type, shape.rank, shape.values),
            ef::Tensor::row_major(data, cpp_type, shape)};
  }
  Both floats(const ef::Shape& shape, double least = -1.5) { return make<float>(EPIFUSE_F32, shape, least); }

  template <class Pipeline>
  void compare(const Stages& c, const Pipeline& cpp, const Both& destination) {
    const auto from_c = after([&] {
      const epifuse_status status = epifuse_run(c.data(), c.size(), destination.c, nullptr);
      REQUIRE_MESSAGE(status == EPIFUSE_SUCCESS, std::string(epifuse_error_message()));
    });
    CHECK((from_c != initial_));
    CHECK((from_c == after([&] { ef::run(ef::DefaultSpace(), cpp, destination.cpp); })));
  }

 private:
  template <class Run>
  std::vector<char> after(const Run& run) {
    std::vector<char> bytes = initial_;
    REQUIRE(epifuse_copy(block_, memory_, bytes.data(), EPIFUSE_HOST_MEMORY, bytes.size()) == 0);
    run();
    REQUIRE(epifuse_copy(bytes.data(), EPIFUSE_HOST_MEMORY, block_, memory_, bytes.size()) == 0);
    return bytes;
  }

  int memory_ = epifuse_default_memory();
  std::vector<char> initial_;
  void* block_ = nullptr;
  std::size_t used_ = 0;
};

struct Fixture : Tensors {
  Both x = floats({rows, columns}), w = floats({rows, columns}), y = floats({rows, columns});
  Both gamma = floats({columns}), beta = floats({columns}), sums = floats({columns}),
       more = floats({columns});
  Both mean = floats({rows}), spread = floats({rows}, 1), scalar = floats({}, 1);
  Both bytes = make<std::uint8_t>(EPIFUSE_U8, {rows, columns}, 0);

  template <class Stage>
  void same(const epifuse_stage& c, const Stage& cpp) {
    compare({epifuse_source(x.c), c}, x.cpp | ef::Chain().push_back(cpp), y);
  }
};

TEST_CASE("C: initialising and finalising leave the application's Kokkos alone") {
  CHECK(epifuse_initialize() == EPIFUSE_SUCCESS);
  CHECK(epifuse_finalize() == EPIFUSE_SUCCESS);
  CHECK(Kokkos::is_initialized());
}

TEST_CASE_FIXTURE(Fixture, "C: activations") {
  for (int i = 0; i < ef::algorithm_count; ++i) {
    const auto algorithm = static_cast<ef::Algorithm>(i);
    same(epifuse_activation(epifuse_named(ef::name(algorithm))), ef::activation(algorithm));
  }
  const epifuse_function elu{"elu", 0.5, 0};
  same(epifuse_activation({"clip", -0.25, 0.75}), ef::clip(-0.25, 0.75));
  same(epifuse_backward(elu, w.c), ef::backward(ef::elu(0.5), w.cpp));
  same(epifuse_backward_from_output(elu, w.c), ef::backward_from_output(ef::elu(0.5), w.cpp));
  same(epifuse_with_derivative(elu, w.c), ef::with_derivative(ef::elu(0.5), w.cpp));
}

TEST_CASE_FIXTURE(Fixture, "C: post-ops") {
  for (int i = 0; i <= static_cast<int>(ef::BinaryOp::prelu); ++i) {
    const auto op = static_cast<ef::BinaryOp>(i);
    same(epifuse_binary(ef::name(op), w.c), ef::binary(op, w.cpp));
  }
  const epifuse_function relu = epifuse_named("relu");
  same(epifuse_binary("sub", epifuse_number(0.3)), ef::sub(0.3));
  same(epifuse_binary("mul", epifuse_integer(3)), ef::mul(3));
  same(epifuse_binary("div", epifuse_per_row(spread.c)), ef::div(ef::per_row(spread.cpp)));
  same(epifuse_binary_activated("add", w.c, relu), ef::add(w.cpp | ef::relu()));
  same(epifuse_select(bytes.c, epifuse_number(2)), ef::select(bytes.cpp, 2));
  same(epifuse_select_activated(bytes.c, w.c, relu), ef::select(bytes.cpp, w.cpp | ef::relu()));
  same(epifuse_bias(beta.c), ef::bias(beta.cpp));
  same(epifuse_bias(epifuse_none()), ef::bias(ef::none));
  same(epifuse_scale(scalar.c, gamma.c), ef::scale(scalar.cpp, gamma.cpp));
  same(epifuse_sum(epifuse_number(0.5), epifuse_integer(2)), ef::sum(0.5, 2));
  same(epifuse_quantize(scalar.c, epifuse_integer(-3)), ef::quantize(scalar.cpp, -3));
  same(epifuse_store(w.c), ef::store(w.cpp));
  same(epifuse_column_sums(sums.c, false), ef::column_sums(sums.cpp));
  same(epifuse_column_sums(sums.c, true), ef::column_sums(sums.cpp, ef::Update::add));
  const Both scales = make<ef::E8M0>(EPIFUSE_E8M0, {rows, columns / 32}, 1);
  compare({epifuse_source(x.c), epifuse_quantize_mx(scales.c)}, x.cpp | ef::quantize_mx(scales.cpp),
          make<ef::Float8E4M3>(EPIFUSE_F8_E4M3, {rows, columns}));
}

TEST_CASE_FIXTURE(Fixture, "C: dropout") {
  const epifuse_tensor p = epifuse_number(0.25);
  // A double would lose this seed's last bit.
  constexpr std::int64_t seed = (std::int64_t{1} << 60) + 1;
  const Both offset = make<std::int64_t>(EPIFUSE_S64, {}, 7);
  same(epifuse_dropout(p, epifuse_integer(seed), offset.c, nullptr), ef::dropout(0.25, seed, offset.cpp));
  const epifuse_dropout_options block{bytes.c, EPIFUSE_INDEX32, 2, {20, 100}, {3, 5}, 11};
  same(epifuse_dropout(p, epifuse_integer(1), epifuse_integer(2), &block),
       ef::dropout(0.25, 1, 2, bytes.cpp, {ef::DropoutVariant::index32, 11, {20, 100}, {3, 5}}));
  same(epifuse_dropout_backward(p, bytes.c), ef::dropout_backward(0.25, bytes.cpp));
}

TEST_CASE_FIXTURE(Fixture, "C: row stages") {
  const epifuse_tensor none = epifuse_none();
  const auto m = ef::mean(mean.cpp);
  epifuse_row_options options{};
  options.row_axes = 2;
  same(epifuse_rmsnorm(w.c, none, 0.1, &options), ef::rmsnorm(w.cpp, ef::none, {0.1, 0}));
  options = {};
  options.mean = mean.c;
  options.variance = spread.c;
  const auto variance = ef::variance(spread.cpp);
  same(epifuse_layernorm(gamma.c, beta.c, 0.1, &options),
       ef::layernorm(gamma.cpp, beta.cpp, {0.1}, m, variance));
  options.global_statistics = options.accumulate = true;
  same(epifuse_layernorm_backward(w.c, gamma.c, sums.c, more.c, 0.1, &options),
       ef::layernorm_backward(w.cpp, gamma.cpp, sums.cpp, more.cpp, {0.1, -1, true, ef::Update::add}, m,
                              variance));
  options = {};
  options.mean_square = spread.c;
  same(epifuse_normalize(gamma.c, beta.c, 0.1, &options),
       ef::normalize(gamma.cpp, beta.cpp, {0.1}, ef::mean_square(spread.cpp)));
  options = {};
  options.inv_std = spread.c;
  const auto inv_std = ef::inv_std(spread.cpp);
  same(epifuse_rmsnorm_backward(w.c, gamma.c, sums.c, none, 0.1, &options),
       ef::rmsnorm_backward(w.cpp, gamma.cpp, sums.cpp, ef::none, {0.1}, inv_std));
  compare({epifuse_source(x.c), epifuse_row_statistics(0.1, &options)},
          x.cpp | ef::row_statistics({0.1}, inv_std), {});
}

TEST_CASE_FIXTURE(Fixture, "C: a product as the source") {
  const Both weights = floats({columns, columns});
  compare({epifuse_matmul(x.c, epifuse_transpose(weights.c)), epifuse_bias(beta.c),
           epifuse_layernorm(gamma.c, epifuse_none(), 1e-5, nullptr)},
          ef::matmul(x.cpp, ef::transpose(weights.cpp)) | ef::bias(beta.cpp) | ef::layernorm(gamma.cpp), y);
}

}  // namespace
