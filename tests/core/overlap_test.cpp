// The overlap tests against listing every byte.
#include <algorithm>
#include <bitset>

#include <epifuse/core/overlap.hpp>

#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

constexpr int buffer_size = 8192;
alignas(8) char buffer[buffer_size];

Tensor draw_tensor(Random& random) {
  Tensor tensor{.type = random.pick({u8, f16, f32, f32, f64}), .shape = {}, .strides = {}};
  tensor.data = buffer + buffer_size / 2 + size_of(tensor.type) * random.between(-20, 20);
  tensor.shape.rank = tensor.strides.rank = random.between(0, 4);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    tensor.shape[axis] = random.chance(0.02) ? 0 : random.between(1, 5);
    tensor.strides[axis] = random.between(-12, 24);
  }
  return tensor;
}

std::bitset<buffer_size> bytes_of(const Tensor& tensor) {
  std::bitset<buffer_size> bytes;
  const int size = size_of(tensor.type);
  for (const std::int64_t offset : offsets_of(tensor.shape, tensor.strides)) {
    for (int i = 0; i < size; ++i) bytes.set(static_cast<char*>(tensor.data) - buffer + offset * size + i);
  }
  return bytes;
}

std::string describe(const Tensor& tensor) {
  return std::string(name(tensor.type)) + ' ' + to_string(tensor.shape) + " strides " +
         to_string(tensor.strides) + " at byte " + std::to_string(static_cast<char*>(tensor.data) - buffer);
}

TEST_CASE("overlap is told from interleaving exactly") {
  Random random(1);
  int interleaved = 0;
  for (int i = 0; i < 30000; ++i) {
    const Tensor a = draw_tensor(random);
    const Tensor b = draw_tensor(random);
    const auto bytes = bytes_of(a);
    const bool shared = (bytes & bytes_of(b)).any();
    if (detail::overlap(a, b) != shared)
      check_no_failure(describe(a) + (shared ? " overlaps " : " misses ") + describe(b));
    const bool repeats = static_cast<std::int64_t>(bytes.count()) < a.shape.size() * size_of(a.type);
    if (detail::overlaps_itself(a) != repeats)
      check_no_failure(describe(a) + (repeats ? " overlaps itself" : " does not overlap itself"));
    if (!shared && detail::span_of(a).meets(detail::span_of(b))) ++interleaved;
  }
  CHECK(interleaved > 3000);
}

TEST_CASE("blocks of a huge matrix are told apart") {
  const auto block = [](std::int64_t column, std::int64_t width, std::int64_t step) {
    return Tensor{
        buffer + 4 * column, f32, {1 << 12, 1 << 20, width}, {std::int64_t{1000} << 20, 1000, step}};
  };
  CHECK_FALSE(detail::overlap(block(0, 500, 1), block(500, 500, 1)));
  CHECK(detail::overlap(block(0, 501, 1), block(500, 500, 1)));
  CHECK_FALSE(detail::overlap(block(0, 500, 2), block(1, 500, 2)));
  CHECK_FALSE(detail::overlaps_itself(block(0, 1000, 1)));
  CHECK(detail::overlaps_itself(block(0, 1001, 1)));
}

TEST_CASE("a call may read one block of columns and write the next") {
  Scenario s = make_scenario(f32, {50, 6}, {-1, 2, -3, 0, 0, 0}, {activation_step({Algorithm::abs})});
  const Values wanted = make_scenario(f32, {50, 6}, {-1, 2, -3, 1, 2, 3}).arrays[s.source].values;
  const Trial trial(s);
  for (const Target& target : targets()) {
    Arguments arguments = trial.prepare(target);
    arguments.source.shape[1] = 3;
    arguments.destination = arguments.source;
    arguments.destination.data = static_cast<float*>(arguments.source.data) + 3;
    CHECK_MESSAGE(trial.values(trial.finish(target, arguments), s.source) == wanted, target.name);
  }
}

}  // namespace
}  // namespace epifuse::test
