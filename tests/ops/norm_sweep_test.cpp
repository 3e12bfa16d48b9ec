// Norms at widths on both sides of every boundary between kernels. Each width takes its turn at the types and
// the other choices, since their full product would take minutes; EPIFUSE_TEST_LARGE=1 runs every type.
#include <algorithm>
#include <cstdlib>
#include <set>

#include "support/checks.hpp"
#include "support/norms.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

using Maker = Scenario (*)(Kind, DataType, std::int64_t rows, std::int64_t width);

std::set<std::int64_t> widths() {
  std::set<std::int64_t> all = {6,    10,   11,   13,   50,    97,    100,   251,    769,
                                1000, 1031, 3001, 5120, 10007, 20011, 50021, 100003, (1 << 20) + 1};
  for (std::int64_t power = 2; power <= 1 << 16; power *= 2)
    all.insert({power - 1, power, power + 1, power * 3 / 2});
  for (const std::int64_t power : {256, 1024, 4096, 16384}) all.insert(power + 8);
  return all;
}

void check_shape(Maker make, std::int64_t rows, std::int64_t width, Random& random) {
  std::vector<DataType> types = {random.pick({f32, f64, f16, bf16})};
  if (std::getenv("EPIFUSE_TEST_LARGE") != nullptr || rows * width < 2000) types = {f32, f64, f16, bf16};
  for (const DataType type : types) {
    Scenario s = make(random.pick({Kind::layernorm, Kind::layernorm, Kind::rmsnorm}), type, rows, width);
    if (random.chance(0.3)) s.destination = s.source;
    // The stored sum replaces the residual, as in a transformer.
    if (make == fused_norm_scenario && random.chance(0.5)) s.steps[3].tensor = s.steps[2].tensor;
    const reference::Expectation expectation = reference::evaluate(s);
    check(s, expectation);
    if (rows == 1) continue;
    s.lay_out(column_major);
    check(s, expectation);
  }
}

void sweep(Maker make, std::uint64_t seed) {
  Random random(seed);
  for (const std::int64_t width : widths()) {
    check_shape(make, width > 200000 ? 1 : width > 10000 ? 2 : 3, width, random);
    if (width <= 1100)
      check_shape(make, std::max<std::int64_t>(20000 / width, 40) + random.between(0, 3), width, random);
  }
  // Enough rows that a block or a thread takes several, and wide rows in a number that fills vectors.
  for (const Shape& shape :
       {Shape{70001, 4}, Shape{9000, 32}, Shape{1500, 256}, Shape{136, 2056}, Shape{16, 20000}}) {
    check_shape(make, shape[0], shape[1], random);
  }
}

TEST_CASE("norms are right at every width") { sweep(norm_scenario, 1); }
TEST_CASE("bias, dropout, residual and norm are right at every width") { sweep(fused_norm_scenario, 2); }

TEST_CASE("dropout without a mask, then a norm, is right at the widths of transformers") {
  for (const std::int64_t width : {64, 320, 384, 640, 768, 1024, 1280, 1536}) {
    for (const DataType type : {f16, bf16, f32}) {
      for (const Layout& layout : {row_major, column_major}) {
        Scenario s = fused_norm_scenario(Kind::layernorm, type, 44, width);
        s.steps[1].tensor = absent;
        if (type == bf16) s.steps.back().gamma = add_random(s, f32, {width});
        s.lay_out(layout);
        check(s);
      }
    }
  }
}

TEST_CASE("the norms' backward passes are right at every width") { sweep(norm_backward_scenario, 3); }

}  // namespace
}  // namespace epifuse::test
