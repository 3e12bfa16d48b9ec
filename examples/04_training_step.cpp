// Dropout in training. A mask depends only on the seed, the offset and an element's index. So each layer of
// each step takes an offset of its own, and the backward pass draws the mask again instead of storing it.
#include <array>
#include <cstdint>

#include "support.hpp"

namespace ef = epifuse;
using example::Space;

namespace {

using Matrix = example::Matrix<double>;

constexpr int layers = 2;
constexpr std::size_t rows = 64;
constexpr std::size_t columns = 48;

auto dropout(int step, int layer) {
  constexpr std::int64_t seed = 2024;
  return ef::dropout(0.25F, seed, std::int64_t{step} * layers + layer);
}

/// Layers of dropout(tanh(x + bias)).
struct Network {
  std::array<example::Vector<double>, layers> bias;
  std::array<Matrix, layers> preactivation;

  Network() {
    for (int layer = 0; layer < layers; ++layer) {
      bias[layer] = example::Vector<double>("bias", columns);
      preactivation[layer] = Matrix("preactivation", rows, columns);
      example::fill_random(bias[layer], -1, 1);
    }
  }

  /// In place.
  void forward(const Space& space, int step, const Matrix& values) const {
    for (int layer = 0; layer < layers; ++layer) {
      ef::run(
          space,
          values | ef::add(bias[layer]) | ef::store(preactivation[layer]) | ef::tanh() | dropout(step, layer),
          values);
    }
  }

  /// Turns the output's gradient into the input's, in place.
  void backward(const Space& space, int step, const Matrix& gradient) const {
    for (int layer = layers - 1; layer >= 0; --layer) {
      ef::run(space, gradient | dropout(step, layer) | ef::backward(ef::tanh(), preactivation[layer]),
              gradient);
    }
  }
};

bool training_steps(const Space& space) {
  const Network network;
  const Matrix x("x", rows, columns);
  example::fill_random(x, -2, 2);
  const auto output = [&](int step, double shift) {
    const Matrix values("values", rows, columns);
    ef::run(space, x | ef::add(shift), values);
    network.forward(space, step, values);
    return example::on_host(values);
  };

  bool right = true;
  for (int step = 0; step < 3; ++step) {
    const Matrix gradient("gradient", rows, columns);
    Kokkos::deep_copy(gradient, 1.0);
    output(step, 0);
    network.backward(space, step, gradient);

    // Finite differences agree with the gradient only if both passes drew the same masks.
    constexpr double shift = 1e-6;
    const auto above = output(step, shift);
    const auto below = output(step, -shift);
    right &= example::check(
        "gradient against finite differences", gradient, 1e-8,
        [&](auto row, auto column) { return (above(row, column) - below(row, column)) / (2 * shift); });
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, training_steps); }
