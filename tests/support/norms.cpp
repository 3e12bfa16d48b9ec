#include "support/norms.hpp"

#include "support/checks.hpp"

namespace epifuse::test {
namespace {

DataType statistic_type(DataType type) { return type == DataType::f64 ? type : DataType::f32; }

}  // namespace

Scenario norm_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width) {
  Scenario s = random_scenario(type, {rows, width});
  const bool centred = kind == Kind::layernorm;
  s.steps = {{.kind = kind,
              .gamma = add_random(s, type, {width}),
              .beta = centred ? add_random(s, type, {width}) : absent,
              .mean = centred ? s.add(statistic_type(type), {rows}) : absent,
              .inv_std = s.add(statistic_type(type), {rows})}};
  return s;
}

Scenario fused_norm_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width) {
  Scenario s = norm_scenario(kind, type, rows, width);
  const Shape shape = s.shape();
  s.steps = {{Kind::bias, add_random(s, type, {width})},
             {.kind = Kind::dropout, .tensor = s.add(DataType::u8, shape), .p = 0.1F, .seed = 7, .offset = 3},
             binary_step(BinaryOp::add, add_random(s, type, shape)),
             {Kind::store, s.add(type, shape)},
             s.steps.front()};
  return s;
}

Scenario norm_backward_scenario(Kind kind, DataType type, std::int64_t rows, std::int64_t width) {
  Scenario s = random_scenario(type, {rows, width});
  const bool centred = kind == Kind::layernorm;
  const DataType wide = statistic_type(type);
  s.steps = {{.kind = centred ? Kind::layernorm_backward : Kind::rmsnorm_backward,
              .tensor = add_random(s, type, {rows, width}),
              .gamma = add_random(s, type, {width}),
              .dgamma = s.add(wide, {width}),
              .dbeta = centred ? s.add(wide, {width}) : absent,
              .mean = centred ? add_random(s, wide, {rows}) : absent,
              .inv_std = add_random(s, wide, {rows}, 0.5, 2)}};
  return s;
}

}  // namespace epifuse::test
