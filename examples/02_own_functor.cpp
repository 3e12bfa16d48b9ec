// An activation of your own, fused with built-in stages.
#include "support.hpp"

namespace ef = epifuse;
using example::Matrix;
using example::Space;
using example::Vector;

/// Limits a value smoothly to (-cap, cap). A functor may hold state, and may call epifuse's own formulas.
struct SoftCap {
  float cap;
  KOKKOS_FUNCTION float operator()(float v) const { return cap * ef::math::tanh(v / cap); }
};

namespace {

bool own_functor(const Space& space) {
  const Matrix<float> x("x", 500, 50);
  const Matrix<float> residual("residual", 500, 50);
  const Matrix<float> y("y", 500, 50);
  const Vector<float> bias("bias", 50);
  example::fill_random(x, -8, 8);
  example::fill_random(residual, -1, 1);
  example::fill_random(bias, -1, 1);

  ef::run(space, x | ef::add(bias) | ef::map(SoftCap{3}) | ef::add(residual), y);

  const auto host_x = example::on_host(x);
  const auto host_bias = example::on_host(bias);
  const auto host_residual = example::on_host(residual);
  return example::check("bias + soft cap + residual", y, 2e-6, [&](auto row, auto column) {
    return 3 * std::tanh((double{host_x(row, column)} + host_bias(column)) / 3) + host_residual(row, column);
  });
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, own_functor); }
