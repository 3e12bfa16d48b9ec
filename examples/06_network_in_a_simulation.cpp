// A small f64 network inside a time-stepping simulation: it gives each particle's potential energy, and its
// input gradient gives the force. The arrays are column-major, one row a particle, as such codes keep them.
#include "support.hpp"

namespace ef = epifuse;
using example::Space;

namespace {

using Matrix = Kokkos::View<double**, Kokkos::LayoutLeft, Space>;
using Vector = example::Vector<double>;

constexpr std::size_t particles = 2000;
constexpr std::size_t axes = 3;
constexpr std::size_t width = 16;

/// energy = layernorm(tanh(x w1 + b1)) w2. Its arrays are allocated once, so a step allocates nothing.
struct Potential {
  Matrix w1{"w1", axes, width}, w2{"w2", width, 1};
  Vector b1{"b1", width}, gamma{"gamma", width};
  Matrix hidden{"hidden", particles, width}, work{"work", particles, width}, ones{"ones", particles, 1};
  Vector mean{"mean", particles}, inv_std{"inv_std", particles};

  Potential() {
    for (const Matrix& weights : {w1, w2}) example::fill_random(weights, -1, 1);
    for (const Vector& values : {b1, gamma}) example::fill_random(values, -1, 1);
    Kokkos::deep_copy(ones, 1.0);
  }

  void forward(const Space& space, const Matrix& x, const Matrix& energy) const {
    ef::run(space,
            ef::matmul(x, w1) | ef::add(b1) | ef::tanh() | ef::store(hidden) |
                ef::layernorm(gamma, ef::none, {}, ef::mean(mean), ef::inv_std(inv_std)),
            work);
    ef::run(space, ef::matmul(work, w2), energy);
  }

  /// The energy's gradient at the x of the latest forward pass.
  void backward(const Space& space, const Matrix& gradient) const {
    ef::run(space,
            ef::matmul(ones, ef::transpose(w2)) |
                ef::layernorm_backward(hidden, gamma, ef::none, ef::none, {}, ef::mean(mean),
                                       ef::inv_std(inv_std)) |
                ef::backward_from_output(ef::tanh(), hidden),
            work);
    ef::run(space, ef::matmul(work, ef::transpose(w1)), gradient);
  }
};

bool simulation(const Space& space) {
  const Potential potential;
  const Matrix x("x", particles, axes);
  const Matrix velocity("velocity", particles, axes);
  const Matrix gradient("gradient", particles, axes);
  const Matrix energy("energy", particles, 1);
  example::fill_random(x, -1, 1);

  // The calls queue up on the instance: nothing in this loop waits for the device.
  constexpr double dt = 0.01;
  for (int step = 0; step < 20; ++step) {
    ef::run(space, velocity | ef::mul(dt) | ef::add(x), x);
    potential.forward(space, x, energy);
    potential.backward(space, gradient);
    ef::run(space, gradient | ef::mul(-dt) | ef::add(velocity), velocity);
  }

  const auto energy_at = [&](std::size_t axis, double shift) {
    const Matrix moved("moved", particles, axes);
    const Matrix result("result", particles, 1);
    Kokkos::deep_copy(space, moved, x);
    const auto column = Kokkos::subview(moved, Kokkos::ALL, axis);
    ef::activate(space, ef::linear(1, shift), column, column);
    potential.forward(space, moved, result);
    return example::on_host(result);
  };
  bool right = true;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    constexpr double shift = 1e-6;
    const auto above = energy_at(axis, shift);
    const auto below = energy_at(axis, -shift);
    right &= example::check("gradient against finite differences",
                            Kokkos::subview(gradient, Kokkos::ALL, Kokkos::make_pair(axis, axis + 1)), 1e-8,
                            [&](auto row, auto) { return (above(row, 0) - below(row, 0)) / (2 * shift); });
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, simulation); }
