#include <numeric>
#include <set>

#include "reference/philox.hpp"
#include "support/checks.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

constexpr std::int64_t seed = -0x123456789abcdef;
constexpr std::int64_t offset = 0x500000003;

Step dropout_step(float p, Id mask = absent, const DropoutOptions& options = {}) {
  return {.kind = Kind::dropout, .tensor = mask, .p = p, .seed = seed, .offset = offset, .dropout = options};
}

/// Dropout of ones, which stores its mask.
Scenario masked(const Shape& shape, float p, const DropoutOptions& options = {}, DataType type = f32) {
  Scenario s = make_scenario(type, shape, {1});
  s.steps = {dropout_step(p, s.add(u8, shape), options)};
  return s;
}

Values mask_of(const Scenario& s, const Target& target) {
  const Trial trial(s);
  return trial.values(checked_run(trial, target), s.steps[0].tensor);
}

TEST_CASE("the reference's Philox gives the published answers") {
  using reference::Words;
  CHECK(reference::philox({}, 0, 0) == Words({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  CHECK(reference::philox({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U) ==
        Words({0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
}

TEST_CASE("seed 0 and offset 0 draw Philox's first published block") {
  // Its words are 0.399, 0.881, 0.736 and 0.606 of the range.
  const std::pair<float, Values> masks[] = {{0.39F, {1, 1, 1, 1}},
                                            {0.4F, {0, 1, 1, 1}},
                                            {0.61F, {0, 1, 1, 0}},
                                            {0.74F, {0, 1, 0, 0}},
                                            {0.89F, {0, 0, 0, 0}}};
  for (const auto& [p, mask] : masks) {
    Scenario s = masked({4}, p);
    s.steps[0].seed = s.steps[0].offset = 0;
    check(s, {{s.steps[0].tensor, within(mask)}});
  }
}

TEST_CASE("a word equal to p times 2^32 is kept, and one below it is dropped") {
  int found = 0;
  for (std::uint32_t index = 0; found < 8; index += 4) {
    // Below 2^24 every word is exact in f32.
    const std::uint32_t word = reference::philox({0, 0, index, 0}, 0, 0)[0];
    if (word >= 1U << 24) continue;
    ++found;
    for (const std::uint32_t above : {0U, 1U}) {
      Scenario s = masked({1}, static_cast<float>(word + above) * 0x1p-32F, {.first_index = index});
      s.steps[0].seed = s.steps[0].offset = 0;
      check(s, {{s.steps[0].tensor, within({1.0 - above})}});
    }
  }
}

TEST_CASE("p = 1 keeps nothing, p = 0 keeps everything, and a dropped NaN is 0") {
  const Values values = {1, -2, 3, 0, nan, inf, -inf};
  for (const DataType type : float_types) {
    check_elements(type, values, {dropout_step(1)}, {0});
    check_elements(type, values, {dropout_step(0)}, values);
    for (const float p : {0.0F, 0.5F, 1.0F}) {
      Scenario s = make_scenario(type, {7, 40}, values);
      s.steps = {dropout_step(p, s.add(u8, s.shape()))};
      check(s);
    }
  }
}

TEST_CASE("the mask is the same on every target and in every layout, and looks random") {
  constexpr std::int64_t rows = 64;
  constexpr std::int64_t width = 4096;
  Scenario s = masked({rows, width}, 0.5F, {}, f16);
  const reference::Expectation expectation = reference::evaluate(s);
  for (const Layout& layout :
       {row_major, column_major, Layout{.offset = 1, .padding = 5}, Layout{.step = 2, .reversed = 3}}) {
    s.lay_out(layout);
    check(s, expectation);
  }
  const Values mask = mask_of(s, targets().back());
  std::set<Values> distinct;
  for (auto row = mask.begin(); row != mask.end(); row += width) distinct.emplace(row, row + width);
  CHECK(distinct.size() == rows);
  CHECK(std::abs(std::reduce(mask.begin(), mask.end()) / (rows * width) - 0.5) < 0.005);
}

TEST_CASE("blocks of a split by rows and columns draw the mask of the whole") {
  const Shape whole = {23, 150};
  for (const DropoutVariant variant : {DropoutVariant::offset64, DropoutVariant::index32}) {
    const Values mask = mask_of(masked(whole, 0.3F, {variant}), targets().front());
    const std::pair<Shape, Shape> blocks[] = {{{0, 0}, {7, 150}}, {{7, 0}, {16, 150}}, {{0, 0}, {23, 64}},
                                              {{0, 64}, {23, 7}}, {{5, 71}, {18, 79}}, {{3, 149}, {20, 1}}};
    for (const auto& [origin, shape] : blocks) {
      const std::int64_t first = origin[0] * whole[1] + origin[1];
      Values wanted;
      for (const std::int64_t index : offsets_of(shape, {whole[1], 1})) wanted.push_back(mask[first + index]);
      std::vector<DropoutOptions> ways = {{variant, 0, whole, origin}};
      if (shape[1] == whole[1]) ways.push_back({variant, first});
      for (const DropoutOptions& options : ways) {
        for (const Layout& layout : {row_major, column_major}) {
          Scenario s = masked(shape, 0.3F, options);
          s.lay_out(layout);
          check(s, {{s.steps[0].tensor, within(wanted)}});
        }
      }
    }
  }
}

TEST_CASE("indices past 2^32 draw their own words") {
  constexpr std::int64_t wrap = std::int64_t{1} << 32;
  for (const DropoutVariant variant : {DropoutVariant::offset64, DropoutVariant::index32}) {
    for (const Layout& layout : {row_major, column_major}) {
      const DropoutOptions ways[] = {{variant, wrap - 500},
                                     {variant, wrap - 3},
                                     {variant, (wrap << 30) + 1},
                                     {variant, 0, {100, wrap + 6}, {70, wrap - 50}}};
      for (const DropoutOptions& options : ways) {
        Scenario s = masked({24, 56}, 0.5F, options);
        s.lay_out(layout);
        check(s);
      }
    }
  }
  for (const Target& target : targets()) {
    CHECK(mask_of(masked({256}, 0.5F, {.first_index = wrap}), target) !=
          mask_of(masked({256}, 0.5F), target));
  }
}

TEST_CASE("every part of the seed and the offset changes the mask") {
  for (const Target& target : targets()) {
    std::set<Values> masks;
    for (const std::int64_t seed_bit : {0LL, 1LL, 1LL << 40}) {
      for (const std::int64_t offset_bit : {0LL, 1LL, 1LL << 40}) {
        Scenario s = masked({256}, 0.5F);
        s.steps[0].seed ^= seed_bit;
        s.steps[0].offset ^= offset_bit;
        masks.insert(mask_of(s, target));
      }
    }
    CHECK(masks.size() == 9);
  }
}

TEST_CASE("backward from the mask equals drawing it again") {
  Scenario forward = random_scenario(f32, {37, 50});
  Scenario backward = forward;
  forward.steps = {dropout_step(0.3F, forward.add(u8, forward.shape()))};
  const Trial trial(forward);
  for (const Target& target : targets()) {
    const Outcome drawn = checked_run(trial, target);
    const Id mask = backward.add(u8, forward.shape(), trial.values(drawn, forward.steps[0].tensor));
    backward.steps = {{.kind = Kind::dropout_backward, .tensor = mask, .p = 0.3F}};
    check(backward, {{backward.destination, within(trial.values(drawn, forward.destination))}}, {target});
  }
}

TEST_CASE("an invalid p in the space's memory keeps nothing and makes every result NaN") {
  for (const float p : {-0.1F, 1.5F, NAN, INFINITY}) {
    for (const DataType type : {f16, f64}) {
      Scenario s = masked({131}, p, {}, type);
      const Id mask = s.steps[0].tensor;
      s.steps[0].scalars = f32;
      check(s, {{mask, within(Values(131, 0))}, {s.destination, within(Values(131, nan))}});
      s.steps[0].kind = Kind::dropout_backward;
      check_result(s, {nan});
    }
  }
}

}  // namespace
}  // namespace epifuse::test
