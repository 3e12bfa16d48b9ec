// A first call: y = gelu(x + bias) in one pass over memory, checked, and timed beside a copy.
#include <algorithm>
#include <array>

#include "support.hpp"

namespace ef = epifuse;
using example::Matrix;
using example::Space;
using example::Vector;

namespace {

template <class Work>
double median_seconds(const Space& space, const Work& work) {
  constexpr int calls = 4;
  std::array<double, 5> seconds{};
  for (double& sample : seconds) {
    const Kokkos::Timer timer;
    for (int call = 0; call < calls; ++call) work();
    space.fence();
    sample = timer.seconds() / calls;
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

bool first_call(const Space& space) {
  constexpr std::size_t rows = 32768;
  constexpr std::size_t columns = 768;
  const Matrix<float> x("x", rows, columns);
  const Matrix<float> y("y", rows, columns);
  const Vector<float> bias("bias", columns);
  example::fill_random(x, -4, 4);
  example::fill_random(bias, -1, 1);

  const auto pipeline = x | ef::add(bias) | ef::gelu_tanh();
  ef::run(space, pipeline, y);

  const ef::Route route = ef::explain(space, pipeline, y);
  std::printf("epifuse: bias + GeLU on %zu x %zu floats\n", rows, columns);
  std::printf("backend: %s\n", ef::backend_name);
  std::printf("path: %s %s\n", route.path == ef::Path::fast ? "fast" : "kokkos", route.configuration.c_str());

  const auto host_x = example::on_host(x);
  const auto host_bias = example::on_host(bias);
  const bool right = example::check("against double precision", y, 2e-6, [&](auto row, auto column) {
    return example::gelu(double{host_x(row, column)} + host_bias(column));
  });

  const double gigabytes = 2e-9 * rows * columns * sizeof(float);
  const double fused = median_seconds(space, [&] { ef::run(space, pipeline, y); });
  const double copy = median_seconds(space, [&] { Kokkos::deep_copy(space, y, x); });
  std::printf("speed: %.1f GB/s, beside %.1f GB/s for Kokkos::deep_copy\n", gigabytes / fused,
              gigabytes / copy);
  return right;
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, first_call); }
