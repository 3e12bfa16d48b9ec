// What the examples share: test data, and checking a result on the host. None of it is needed to use epifuse.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <numbers>
#include <random>

#include <epifuse/epifuse.hpp>

namespace example {

using Space = epifuse::DefaultSpace;

template <class T>
using Vector = Kokkos::View<T*, Space>;

/// epifuse takes any layout. This one keeps a row contiguous on every backend.
template <class T>
using Matrix = Kokkos::View<T**, Kokkos::LayoutRight, Space>;

template <class View>
void fill_random(const View& view, double low, double high) {
  static std::minstd_rand generator;
  const auto host = Kokkos::create_mirror_view(view);
  const double step = (high - low) / static_cast<double>(std::minstd_rand::max());
  for (std::size_t i = 0; i < host.span(); ++i) {
    host.data()[i] = static_cast<typename View::value_type>(low + step * static_cast<double>(generator()));
  }
  Kokkos::deep_copy(view, host);
}

/// Waits for the calls so far, which are asynchronous.
template <class View>
auto on_host(const View& view) {
  Kokkos::fence();
  return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
}

/// Prints the largest difference between a matrix and `expected(row, column)`. NaN never passes.
template <class View, class Expected>
bool check(const char* label, const View& result, double tolerance, const Expected& expected) {
  const auto host = on_host(result);
  double largest = 0;
  for (std::size_t row = 0; row < host.extent(0); ++row) {
    for (std::size_t column = 0; column < host.extent(1); ++column) {
      const double error = std::abs(static_cast<double>(host(row, column)) - expected(row, column));
      if (error > largest || std::isnan(error)) largest = error;
    }
  }
  const bool right = largest <= tolerance;
  std::printf("%s: largest error %.2g (%s)\n", label, largest, right ? "ok" : "WRONG");
  return right;
}

inline double gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

/// Runs an example between Kokkos' initialisation and finalisation, and returns the exit status.
inline int run_main(int argc, char** argv, bool (*body)(const Space&)) {
  try {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    return body(Space()) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace example
