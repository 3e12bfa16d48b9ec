// Any arguments to the C API give a route, or an error with a message and nothing written. A call that is
// accepted runs too, if all of its tensors lie in real memory.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <vector>

#include <epifuse/epifuse.h>

namespace {

constexpr int arena_bytes = 1 << 16;

void require(bool good) {
  if (!good) std::abort();
}

class Caller {
 public:
  Caller(const std::uint8_t* data, std::size_t size) : input_(data, size) {
    rank_ = between(0, 4);
    for (std::int64_t& extent : extents_) extent = wild() ? odd_number() : pick<int>({1, 2, 3, 5, 8, 32, 0});
    type_ = between(EPIFUSE_F32, EPIFUSE_U8);
  }

  void call() {
    std::vector<epifuse_stage> pipeline{chance(4) ? product() : epifuse_source(tensor())};
    for (int left = wild() ? between(0, 60) : between(0, 4); left > 0; --left) pipeline.push_back(stage());
    const epifuse_tensor destination = chance(8) ? epifuse_none() : tensor();
    const epifuse_options options{.configuration = wild() ? "no such" : nullptr,
                                  .path = wild() ? between(-1, 4) : between(0, 2),
                                  .reproducible = chance(4)};
    const std::vector<char> before = arena_;
    epifuse_route route;
    const epifuse_status status =
        epifuse_explain(pipeline.data(), pipeline.size(), destination, &options, &route);
    if (status != EPIFUSE_SUCCESS) require(*epifuse_error_message() != '\0');
    if (status != EPIFUSE_SUCCESS || real_)
      require(epifuse_run(pipeline.data(), pipeline.size(), destination, &options) == status);
    if (status != EPIFUSE_SUCCESS) require(arena_ == before);
  }

 private:
  int between(int least, int most) { return input_.ConsumeIntegralInRange(least, most); }
  bool chance(int one_in) { return between(0, one_in - 1) == 1; }
  bool wild() { return chance(32); }

  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[between(0, static_cast<int>(values.size()) - 1)];
  }

  std::int64_t odd_number() {
    using Limits = std::numeric_limits<std::int64_t>;
    return pick<std::int64_t>({-1, 0, 1LL << 31, 1LL << 32, 1LL << 62, Limits::max(), Limits::min(),
                               input_.ConsumeIntegral<std::int64_t>()});
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    return pick<double>({0.5, 0, 1, -1, 1e300, Limits::infinity(), Limits::quiet_NaN()});
  }

  epifuse_tensor shaped(int rank, const std::int64_t* extents, int type) {
    const int start = wild() ? between(0, arena_bytes) : next_ += arena_bytes / 16;
    epifuse_tensor made = (chance(2) ? epifuse_column_major : epifuse_row_major)(
        arena_.data() + start % arena_bytes, EPIFUSE_HOST_MEMORY, type, rank, extents);
    if (wild()) made.extents[between(0, 5)] = odd_number();
    if (wild()) made.strides[between(0, 5)] = chance(2) ? odd_number() : between(-9, 9);
    if (wild()) made.rank = between(-1, 8);
    if (wild()) made.type = between(-1, 15);
    if (wild()) made.memory = between(-1, 2);
    if (wild()) made.data = nullptr;

    // In elements of the largest type.
    double lowest = start % arena_bytes / 8.0;
    double highest = lowest + 1;
    double count = 1;
    for (int axis = 0; axis < std::min<int>(made.rank, EPIFUSE_MAX_RANK); ++axis) {
      const auto extent = std::max(static_cast<double>(made.extents[axis]), 1.0);
      (made.strides[axis] < 0 ? lowest : highest) += (extent - 1) * static_cast<double>(made.strides[axis]);
      count *= extent;
    }
    real_ &= lowest >= 0 && 8 * highest <= arena_bytes && count <= arena_bytes;
    return made;
  }

  /// By default it has the call's shape, but it may have the first or the last axes only.
  epifuse_tensor tensor(int type = EPIFUSE_NONE) {
    if (type == EPIFUSE_NONE) type = chance(4) ? between(EPIFUSE_F32, EPIFUSE_S64) : type_;
    const int rank = chance(2) ? between(0, rank_) : rank_;
    return shaped(rank, extents_ + (chance(4) ? 0 : rank_ - rank), type);
  }

  epifuse_tensor optional() { return chance(2) ? tensor() : epifuse_none(); }
  epifuse_tensor scalar() { return chance(4) ? tensor() : epifuse_number(real()); }
  epifuse_tensor counter() { return chance(4) ? tensor(EPIFUSE_S64) : epifuse_integer(odd_number()); }

  epifuse_stage product() {
    const std::int64_t k = wild() ? odd_number() : between(0, 9);
    const int rank = std::max(rank_, 2);
    const std::int64_t weights[] = {k, extents_[rank - 1]};
    std::int64_t rows[EPIFUSE_MAX_RANK];
    std::ranges::copy(extents_, rows);
    rows[rank - 1] = k;
    const epifuse_tensor a = shaped(rank, rows, type_);
    return epifuse_matmul(a, chance(4) ? tensor() : shaped(2, weights, type_));
  }

  epifuse_function function() {
    epifuse_function f =
        epifuse_named(pick<const char*>({"relu", "pow", "clip", "soft_relu", "round", "", nullptr}));
    if (chance(4)) f.alpha = real();
    if (chance(4)) f.beta = real();
    return f;
  }

  epifuse_stage dropout() {
    epifuse_dropout_options options{.mask = chance(2) ? tensor(EPIFUSE_U8) : epifuse_none(),
                                    .variant = between(0, 2),
                                    .first_index = chance(4) ? odd_number() : 0};
    if (chance(2)) options.global_rank = wild() ? between(-1, 8) : rank_;
    for (int axis = 0; options.global_rank != 0 && axis < EPIFUSE_MAX_RANK; ++axis) {
      options.global_shape[axis] = chance(4) ? odd_number() : 64;
      options.origin[axis] = chance(4) ? odd_number() : 1;
    }
    return epifuse_dropout(scalar(), counter(), counter(), &options);
  }

  epifuse_stage row_stage() {
    const auto statistic = [&] { return chance(3) ? tensor(EPIFUSE_F32) : epifuse_none(); };
    const epifuse_row_options rows{statistic(),
                                   statistic(),
                                   statistic(),
                                   statistic(),
                                   wild() ? static_cast<int>(odd_number()) : between(0, 3),
                                   chance(4),
                                   chance(4)};
    switch (between(0, 5)) {
      case 0: return epifuse_layernorm(optional(), optional(), real(), &rows);
      case 1: return epifuse_rmsnorm(optional(), optional(), real(), &rows);
      case 2: return epifuse_normalize(optional(), optional(), real(), &rows);
      case 3: return epifuse_row_statistics(real(), &rows);
      case 4: return epifuse_layernorm_backward(tensor(), optional(), optional(), optional(), real(), &rows);
      default: return epifuse_rmsnorm_backward(tensor(), optional(), optional(), optional(), real(), &rows);
    }
  }

  epifuse_stage stage() {
    switch (between(0, 17)) {
      case 0: return epifuse_activation(function());
      case 1: return epifuse_backward(function(), tensor());
      case 2: return epifuse_backward_from_output(function(), tensor());
      case 3: return epifuse_with_derivative(function(), tensor());
      case 4: return epifuse_binary(pick<const char*>({"add", "div", "prelu", "?", nullptr}), scalar());
      case 5: return epifuse_select_activated(tensor(), tensor(), function());
      case 6: return epifuse_bias(optional());
      case 7: return epifuse_scale(scalar(), optional());
      case 8: return epifuse_sum(scalar(), scalar());
      case 9: return epifuse_quantize(scalar(), scalar());
      case 10: return epifuse_quantize_mx(tensor());
      case 11: return epifuse_store(tensor());
      case 12: return epifuse_column_sums(tensor(), chance(2));
      case 13: return dropout();
      case 14: return epifuse_dropout_backward(scalar(), tensor());
      case 15: return chance(2) ? epifuse_source(tensor()) : epifuse_stage{};
      default: return row_stage();
    }
  }

  FuzzedDataProvider input_;
  std::vector<char> arena_ = std::vector<char>(arena_bytes, 0x3c);
  int next_ = 0;
  /// Every tensor so far lies in the arena.
  bool real_ = true;
  int rank_;
  std::int64_t extents_[EPIFUSE_MAX_RANK];
  int type_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const bool started =
      epifuse_initialize() == EPIFUSE_SUCCESS && std::atexit([] { epifuse_finalize(); }) == 0;
  require(started);
  Caller(data, size).call();
  return 0;
}
