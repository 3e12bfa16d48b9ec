// Products large enough that a kernel's blocks loop, that they take several panels, or that k is split.
#include <array>

#include <epifuse/ops/row_stages.hpp>

#include "support/checks.hpp"
#include "support/products.hpp"

namespace epifuse::test {
namespace {

using enum DataType;

/// The scenario with its rows repeated, which the reference needs to evaluate only once.
void check_repeated(const Scenario& s, std::int64_t rows) {
  reference::Expectation expectation = reference::evaluate(s);
  for (auto& [id, ranges] : expectation) {
    const std::size_t period = ranges.size();
    ranges.resize(period / s.shape()[0] * rows);
    for (std::size_t i = period; i < ranges.size(); ++i) ranges[i] = ranges[i - period];
  }
  check(with_rows(s, 0, rows), expectation);
}

TEST_CASE("layers with more rows than a GPU takes at once are right") {
  check_repeated(layer_scenario(f16, 251, 64, 16), 100003);
  check_repeated(in_place_on_residual(layer_scenario(f32, 251, 50, 13)), 70001);
  check_repeated(layer_scenario(f64, 251, 8, 16), 150001);
  check_repeated(layer_scenario(bf16, 251, 136, 24), 20011);
}

TEST_CASE("wide layers of 16-bit factors are right when blocks loop, and when b does not stay on chip") {
  check_repeated(layer_scenario(bf16, 13, 104, 8), 60001);
  check_repeated(in_place_on_residual(layer_scenario(f16, 13, 520, 16)), 12001);
  check_repeated(layer_scenario(f16, 13, 512, 392), 8601);
}

TEST_CASE("aligned layers are right at each size of tile, with b in either layout") {
  int number = 0;
  for (const int n : {8, 40, 64, 72, 128, 200, 256, 264, 768, 2048, 2056}) {
    for (const int k : {8, 76, n > 256 ? 392 : 1480}) {
      for (const DataType type : {++number % 2 == 0 ? f16 : bf16, number % 2 == 0 ? f64 : f32}) {
        if (n > 264 && size_of(type) > 2) continue;
        Scenario s = layer_scenario(type, 5, n, k);
        if (number % 4 < 2) s.arrays[s.factor].layout = column_major;
        s.arrays[s.source].layout.padding = k % 8;
        if (number % 7 == 0) s.steps.pop_back();
        s.steps[1].function = {static_cast<Algorithm>(number % algorithm_count)};
        check_repeated(s, n > 256 ? 67 : 139);
      }
    }
  }
}

TEST_CASE("column-major layers are right at any width and depth, and when blocks loop") {
  for (const DataType type : {f32, f64}) {
    for (const auto& [m, n, k] :
         {std::array{60004, 5, 1}, {260, 50, 13}, {132, 64, 64}, {140, 131, 37}, {68, 17, 700}}) {
      Scenario s = layer_scenario(type, 13, n, k);
      s.steps[3].mean = s.add(type, {13});
      s.lay_out(column_major);
      check_repeated(s, m);
    }
  }
}

TEST_CASE("a quantised layer is right at each size of tile") {
  for (const auto& [m, n, k] :
       {std::array{60001, 16, 16}, {131, 112, 144}, {131, 256, 128}, {67, 496, 784}}) {
    Scenario s = product_scenario(s8, 13, n, k);
    s.steps = {{.kind = Kind::scale, .tensor = add_random(s, f32, {n}), .scale = 0x1p-14},
               {Kind::bias, add_random(s, f32, {n})},
               activation_step({Algorithm::relu}),
               {.kind = Kind::quantize, .scale = 0.25, .zero_point = -9}};
    s.arrays[s.destination].type = s8;
    for (const Layout& layout : {row_major, column_major}) {
      s.arrays[s.factor].layout = layout;
      check_repeated(s, m);
    }
  }
}

TEST_CASE("a wide 16-bit layer's rows far from zero keep their spread, and give their statistics") {
  for (const int n : {64, 768}) {
    Scenario s = layer_scenario(f16, 150, n, 8);
    s.steps[0].tensor = add_random(s, f32, {n}, 999, 1001);
    s.steps[3].mean = s.add(f32, {150});
    s.steps[3].inv_std = s.add(f32, {150});
    check(s);
  }
}

TEST_CASE("dropout, statistics and column sums are right over several panels") {
  Scenario s = after_product(random_scenario(f32, {135001, 24}), 4);
  s.steps = {{.kind = Kind::dropout, .p = 0.25F, .seed = 5},
             {.kind = Kind::row_statistics, .mean = s.add(f32, {135001})},
             {.kind = Kind::column_sums, .tensor = s.add(f32, {24}), .accumulate = true}};
  s.destination = absent;
  check_tightly(s);
}

TEST_CASE("a product too wide for one panel is right") {
  Scenario s = product_scenario(f64, 31, 3301, 3);
  s.steps = {{Kind::bias, add_random(s, f64, {3301})}};
  s.arrays[s.destination].type = f32;
  check_repeated(s, 1030);
}

TEST_CASE("a weight's gradient sums every one of very many rows once") {
  for (const DataType type : {f32, f64, f16, bf16, s8}) {
    for (const auto& [m, n, k] : {std::array{13, 10, 50021}, {64, 64, 8200}, {5, 264, 4099}}) {
      // x^T dy, from x and dy that are both row-major or both column-major.
      Scenario s = product_scenario(type, m, n, k);
      s.steps = {{.kind = Kind::sum}};
      const reference::Expectation expectation = reference::evaluate(s);
      for (const Id transposed : {s.source, s.factor}) {
        s.lay_out(row_major);
        s.arrays[transposed].layout = column_major;
        check(s, expectation);
      }
    }
  }
}

TEST_CASE("a weight's gradient over a million rows does not drift") {
  // Matrix cores cut each sum off, so in one chain this would end too low. The parts of a split sum
  // are short enough on a GPU with 16 multiprocessors or more.
  constexpr std::int64_t k = 1 << 20;
  Scenario s;
  s.source = s.add(f16, {3, k}, {0x1.004p-10}, column_major);
  s.factor = s.add(f16, {k, 5}, {0x1.004p-10});
  s.destination = s.add(f16, {3, 5});
  const auto wanted = within(Values(15, 0x1.008p0));
  for (const Target& target : targets()) {
    if (target.options.path == Path::kokkos) continue;
    const Trial trial(s);
    check_no_failure(
        mismatch(s, s.destination, trial.values(checked_run(trial, target), s.destination), wanted));
  }
}

TEST_CASE("a narrow layer takes the fast path in either layout, which on a GPU is one kernel") {
  for (const DataType type : float_types) {
    for (const auto& [n, k] : {std::pair{50, 13}, {64, 32}}) {
      Scenario s = layer_scenario(type, 200, n, k);
      for (const Layout& layout : {row_major, column_major}) {
        s.lay_out(layout);
        const Trial trial(s);
        for (const Target& target : targets()) {
          if (target.options.path == Path::kokkos) continue;
          const Route route = explain(target, trial.prepare(target));
          CHECK_MESSAGE((route.path == Path::fast), trial.context(target));
          if (!target.gpu || !target.options.specialize) continue;
          const bool one_kernel =
              route.configuration.starts_with("fused_") || route.configuration == "warpgroups";
          CHECK_MESSAGE(one_kernel, trial.context(target));
          CHECK(route.workspace_bytes == 0);
        }
      }
    }
  }
}

TEST_CASE("a product's scratch stays under 32 MB and a few rows and columns, whatever its size") {
  // `explain` reads no element, so these need only be apart.
  std::uintptr_t address = 0;
  const auto imagined = [&](DataType type, const Shape& shape) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return Tensor::row_major(reinterpret_cast<void*>(address += std::uintptr_t{1} << 38), type, shape);
  };
  for (const DataType type : {f16, f64}) {
    for (const auto& [m, n, k] :
         {std::array{1 << 23, 64, 64}, {1 << 19, 768, 768}, {64, 64, 1 << 26}, {16384, 16384, 4096}}) {
      for (const bool sums : {false, true}) {
        Arguments call{imagined(type, {m, k}), {}, imagined(type, {m, n}), imagined(type, {k, n})};
        call.chain.push_back(layernorm(epifuse::none, epifuse::none));
        if (sums) call.chain.push_back(column_sums(imagined(type, {n})));
        for (const Target& target : targets()) {
          for (const std::string& candidate : explain(target, call).candidates) {
            if (is_instruction_set(candidate) && candidate != target.configuration) continue;
            Target named = target;
            named.configuration = candidate;
            CHECK_MESSAGE(explain(named, call).workspace_bytes <= (32U << 20) + 64U * n, target.name, ' ',
                          candidate, ": ", m, " x ", n, " x ", k, ' ', std::string(name(type)));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace epifuse::test
