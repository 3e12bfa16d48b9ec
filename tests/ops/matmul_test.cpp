// The product itself: its types, shapes, layouts and batches, and how exact its sums are.
#include <array>

#include "support/checks.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

constexpr std::pair<DataType, DataType> factor_types[] = {{f32, f32}, {f64, f64}, {f16, f16}, {bf16, bf16},
                                                          {s8, s8},   {u8, s8},   {s8, u8},   {u8, u8}};
constexpr DataType one_of_each[] = {f32, f64, f16, bf16, s8};

/// A row of a times a column of b, repeated to m x n.
Scenario dot_scenario(DataType a_type, const Values& a, DataType b_type, const Values& b, std::int64_t m,
                      std::int64_t n) {
  const std::int64_t k = std::ssize(a);
  Scenario s = product_scenario(a_type, {m, k}, b_type, {k, n});
  Values columns;
  for (const double value : b) columns.insert(columns.end(), n, value);
  s.source = s.add(a_type, {m, k}, a);
  s.factor = s.add(b_type, {k, n}, columns);
  return s;
}

TEST_CASE("a small product has the values worked out by hand") {
  for (const auto& [a, b] : factor_types) {
    Scenario s = product_scenario(a, {2, 3}, b, {3, 2});
    s.arrays[s.source].values = {1, 2, 3, 4, 5, 6};
    s.arrays[s.factor].values = {7, 8, 9, 10, 11, 12};
    check_result(s, {58, 64, 139, 154});
    const reference::Range range = reference::evaluate(s).at(s.destination).at(2);
    CHECK((range.lowest == 139 && range.highest == 139));
  }
}

TEST_CASE("every pair of types is right in either layout of a, of b and of the destination") {
  for (const auto& [a, b] : factor_types) {
    for (const auto& [m, n, k] : {std::array{37, 50, 13}, {136, 64, 64}, {40, 272, 48}}) {
      Scenario s = product_scenario(a, {m, k}, b, {k, n});
      const reference::Expectation expectation = reference::evaluate(s);
      for (const unsigned bits : {0U, 1U, 2U, 3U, 4U, 5U, 6U, 7U}) {
        for (const Id id : {s.source, s.factor, s.destination})
          s.arrays[id].layout.column_major = (bits >> id & 1U) != 0;
        check(s, expectation);
      }
    }
  }
}

TEST_CASE("each operand in turn may be padded, misaligned, strided or reversed") {
  const Layout layouts[] = {{.offset = 1},   {.padding = 1},
                            {.padding = 16}, {.step = 2},
                            {.reversed = 3}, {.column_major = true, .offset = 3, .padding = 5}};
  for (const DataType type : one_of_each) {
    for (const int n : {64, 264}) {
      const Scenario dense = product_scenario(type, 24, n, 32);
      const reference::Expectation expectation = reference::evaluate(dense);
      for (const Id id : {dense.source, dense.factor, dense.destination}) {
        for (const Layout& layout : layouts) {
          Scenario s = dense;
          s.arrays[id].layout = layout;
          check(s, expectation);
        }
      }
    }
  }
}

TEST_CASE("every width and depth round a tile's edge is right") {
  constexpr int heights[] = {1, 2, 7, 15, 16, 17, 33, 63, 64, 65, 129};
  std::size_t turn = 0;
  for (const int n : {1, 3, 8, 16, 17, 31, 33, 50, 64, 65, 96, 127, 128, 129, 200, 255, 256, 257, 515}) {
    for (const int k : {1, 3, 13, 16, 17, 33, 64, 65, 256, 257, 1000}) {
      // Twelve turns a width, so that in time each type meets each depth and each height.
      if (k == 1) ++turn;
      const int m = heights[++turn % std::size(heights)];
      check_tightly(product_scenario(one_of_each[turn % std::size(one_of_each)], k < 256 ? m : m % 40, n, k));
    }
  }
}

TEST_CASE("a product with no terms is 0, and one with no rows or columns writes nothing") {
  for (const DataType type : one_of_each) {
    for (const auto& [m, n, k] : {std::array{5, 7, 0}, {130, 300, 0}, {0, 7, 5}, {5, 0, 7}, {0, 0, 0}}) {
      Scenario s = product_scenario(type, m, n, k);
      check_result(s, {0});
      s.steps = {{Kind::bias, s.add(f32, {n}, {3})}};
      const Trial trial(s);
      for (const Target& target : trial.variants()) {
        // An empty View has no address.
        Arguments arguments = trial.prepare(target);
        for (Tensor* tensor : {&arguments.source, &arguments.factor}) {
          if (tensor->shape.size() == 0) tensor->data = nullptr;
        }
        const Outcome outcome = trial.finish(target, arguments);
        CHECK(trial.fault(outcome) == "");
        CHECK_MESSAGE((trial.values(outcome, s.destination) == Values(s.shape().size(), 3)),
                      trial.context(target));
      }
    }
  }
}

TEST_CASE("batch axes broadcast on either side") {
  const std::pair<Shape, Shape> shapes[] = {{{3, 17, 13}, {3, 13, 50}},
                                            {{3, 17, 16}, {16, 64}},
                                            {{17, 16}, {3, 16, 24}},
                                            {{1, 5, 8}, {4, 8, 264}},
                                            {{2, 1, 9, 16}, {3, 16, 8}},
                                            {{7, 1, 16}, {1, 16, 32}},
                                            {{2, 3, 1, 2, 4, 5}, {3, 2, 1, 5, 6}},
                                            {{0, 4, 5}, {5, 6}},
                                            {{300, 2, 3}, {300, 3, 2}},
                                            {{2, 3, 0}, {2, 0, 4}}};
  for (const DataType type : one_of_each) {
    for (const auto& [a, b] : shapes) {
      Scenario s = product_scenario(type, a, type, b);
      const reference::Expectation expectation = reference::evaluate(s);
      for (const Layout& layout : {row_major, column_major, Layout{.padding = 8, .shuffle = 2}}) {
        s.lay_out(layout);
        check(s, expectation);
      }
    }
  }
}

TEST_CASE("a matrix may be multiplied by its own transpose, with no copy") {
  for (const DataType type : one_of_each) {
    Scenario s = product_scenario(type, 40, 40, 24);
    for (int i = 0; i < 40 * 24; ++i)
      s.arrays[s.factor].values[i % 24 * 40 + i / 24] = s.arrays[s.source].values[i];
    const Trial trial(s);
    const auto ranges = reference::evaluate(s).at(s.destination);
    for (const Target& target : targets()) {
      Arguments arguments = trial.prepare(target);
      arguments.factor = to_tensor(transpose(arguments.source));
      const Outcome outcome = trial.finish(target, arguments);
      CHECK_MESSAGE(
          trial.fault(outcome) + mismatch(s, s.destination, trial.values(outcome, s.destination), ranges) ==
              "",
          target.name);
    }
  }
}

TEST_CASE("sums reach the stages unrounded") {
  for (const int n : {8, 300}) {
    // 4097 is neither an f16 nor a bf16, and 4 x 128 x 256 overflows f16.
    for (const DataType type : {f16, bf16}) {
      for (const std::size_t k : {2, 2048}) {
        // A library sums the longer in parts.
        Values terms(k, 0);
        terms.front() = 64;
        terms.back() = 1;
        Scenario s = dot_scenario(type, terms, type, terms, 20, n);
        s.steps = {{Kind::bias, s.add(type, {n}, {-4096})}};
        s.arrays[s.destination].type = type;
        check_result(s, {1});
      }
      Scenario s = dot_scenario(type, Values(4, 128), type, Values(4, 256), 20, n);
      s.steps = {{Kind::scale, s.add(type, {n}, {0x1p-10})}};
      s.arrays[s.destination].type = type;
      check_result(s, {128});
    }
    Scenario s = dot_scenario(f64, {1, 0x1p-25}, f64, {1, 0x1p-25}, 20, n);
    s.steps = {{Kind::bias, s.add(f32, {n}, {-1})}};
    check_result(s, {0x1p-50});
  }
}

TEST_CASE("f32 factors keep all their bits unless TF32 is asked for, which changes no other type") {
  std::vector<Target> allowed = targets();
  for (Target& target : allowed) target.options.tf32 = true;
  for (const int n : {64, 320}) {
    Values first(32, 0);
    first[0] = 1;
    check_result(dot_scenario(f32, Values(32, 1 + 0x1p-20), f32, first, 64, n), {1 + 0x1p-20});
    check_result(dot_scenario(f32, first, f32, Values(32, 1 + 0x1p-20), 64, n), {1 + 0x1p-20});
    for (const DataType type : one_of_each) {
      const Scenario s = product_scenario(type, 70, n, 32);
      check(s, reference::evaluate(s, true), allowed);
    }
  }
}

TEST_CASE("long sums of rounded terms stay within the bound") {
  for (const DataType type : float_types) {
    for (const int k : {256, 1000, 5003}) {
      Scenario s = product_scenario(type, 9, 40, k);
      s.source = add_random(s, type, {9, k}, 0, 1);
      s.factor = add_random(s, type, {k, 40}, 0, 1);
      check_tightly(s);
    }
  }
}

TEST_CASE("integer sums are exact up to the longest that fits s32") {
  for (const int n : {3, 260}) {
    // Pairs of such products overflow the 16 bits in which some instructions add them.
    check_result(dot_scenario(u8, Values(1001, 255), s8, Values(1001, 127), 2, n), {1001.0 * 255 * 127});
    check_result(dot_scenario(s8, Values(1001, -128), u8, Values(1001, 255), 2, n), {-1001.0 * 255 * 128});
  }
  check_result(dot_scenario(u8, Values(33025, 255), u8, Values(33025, 255), 2, 3), {33025.0 * 255 * 255});
  check_result(dot_scenario(s8, Values(131071, -128), s8, Values(131071, -128), 2, 3),
               {131071.0 * 128 * 128});
}

TEST_CASE("a NaN or an infinity in a factor reaches its own row or column and no other") {
  for (const DataType type : float_types) {
    for (const auto& [n, k] : {std::pair{50, 13}, {64, 32}, {259, 35}}) {
      Scenario s = product_scenario(type, 21, n, k);
      Values& a = s.arrays[s.source].values;
      Values& b = s.arrays[s.factor].values;
      // At the ends of rows, where a kernel that pads with zeros would read its neighbour's.
      a[k] = inf;
      a[4 * k - 1] = nan;
      a[21 * k - 1] = -inf;
      b[0] = 0;
      b[n] = -inf;
      b[k * n - 1] = inf;
      const reference::Expectation expectation = reference::evaluate(s);
      CHECK(std::isnan(expectation.at(s.destination)[n].lowest));
      for (const Layout& layout : {row_major, column_major}) {
        s.lay_out(layout);
        check(s, expectation);
      }
    }
  }
}

TEST_CASE("factors that cannot be multiplied are refused, with their shapes") {
  const auto refused = [](DataType a_type, const Shape& a, DataType b_type, const Shape& b,
                          const std::vector<std::string>& phrases) {
    Scenario s;
    s.source = s.add(a_type, a, {1});
    s.factor = s.add(b_type, b, {1});
    s.destination = s.add(f32, {2, 3});
    check_refused(s, phrases);
  };
  refused(f32, {2, 4}, f32, {5, 3}, {"[2, 4]", "[5, 3]", "inner dimensions"});
  refused(f32, {0, 4}, f32, {5, 3}, {"[0, 4]", "[5, 3]", "inner dimensions"});
  refused(f32, {4}, f32, {4, 3}, {"[4]", "[4, 3]", "2 axes"});
  refused(f32, {2, 2, 4}, f32, {3, 4, 3}, {"[2, 2, 4]", "[3, 4, 3]", "broadcast"});
  refused(f32, {3, 4}, f32, {4, 2}, {"the destination", "[2, 3]", "[3, 2]"});
  refused(f16, {2, 4}, bf16, {4, 3}, {"f16 and bf16"});
  refused(f32, {2, 4}, f64, {4, 3}, {"f32 and f64"});
  refused(s8, {2, 4}, f32, {4, 3}, {"s8 and f32"});
  refused(s32, {2, 4}, s32, {4, 3}, {"s32 and s32"});
  refused(f8_e4m3, {2, 4}, f8_e4m3, {4, 3}, {"f8_e4m3"});
  refused(u8, {2, 33026}, u8, {33026, 3}, {"[2, 33026]", "overflow s32"});
  refused(u8, {2, 65794}, s8, {65794, 3}, {"[65794, 3]", "overflow s32"});
  refused(s8, {2, 131072}, s8, {131072, 3}, {"[2, 131072]", "overflow s32"});
}

TEST_CASE("an output that overlaps a factor is refused") {
  const Scenario square = product_scenario(f32, 6, 6, 6);
  for (const Id id : {square.source, square.factor}) {
    const std::string overlaps = id == square.source ? "overlaps a" : "overlaps b";
    Scenario s = square;
    s.destination = id;
    check_refused(s, {"the destination", overlaps, "[6, 6]"});
    s = square;
    s.steps = {{Kind::store, id}};
    check_refused(s, {overlaps, "[6, 6]"});
  }
}

}  // namespace
}  // namespace epifuse::test
