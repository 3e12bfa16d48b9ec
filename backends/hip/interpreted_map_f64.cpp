#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <>
std::span<const Kernel> interpreting_map_kernels<double>() {
  static const Kernel kernels[] = {map_entry<InterpretedChain, Tile<double, 2, 4, true>>(),
                                   map_entry<InterpretedChain, Tile<double, 2, 4, false>>()};
  return kernels;
}

}  // namespace epifuse::detail::hip
