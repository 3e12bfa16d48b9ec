#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <>
std::span<const Kernel> interpreting_map_kernels<double>() {
  static const Kernel kernels[] = {map_entry<InterpretedChain, Tile<double, 2, 4, Holding::no_rows, true>>(),
                                   map_entry<InterpretedChain, UniversalTile<double>>()};
  return kernels;
}

}  // namespace epifuse::detail::hip
