// The same source serves every backend.
#include <cmath>
#include <cstdio>

#include <epifuse/epifuse.hpp>

namespace ef = epifuse;

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const ef::DefaultSpace space;
  const Kokkos::View<float**, ef::DefaultSpace> x("x", 100, 8), w("w", 8, 4), y("y", 100, 4);
  Kokkos::deep_copy(x, 0.25F);
  Kokkos::deep_copy(w, 0.5F);

  ef::gemm(space, x, w, ef::none, y);
  ef::run(space, y | ef::add(0.5F) | ef::tanh(), y);

  const auto result = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), y);
  std::printf("%s: %g\n", ef::backend_name, result(99, 3));
  return std::abs(result(99, 3) - std::tanh(1.5)) < 1e-6 ? 0 : 1;
}
