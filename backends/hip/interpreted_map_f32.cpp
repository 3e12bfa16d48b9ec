#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <>
std::span<const Kernel> interpreting_map_kernels<float>() {
  static const Kernel kernels[] = {map_entry<InterpretedChain, Tile<float, 8, 4, Holding::no_rows, true>>(),
                                   map_entry<InterpretedChain, Tile<float, 4, 8, Holding::no_rows, true>>(),
                                   map_entry<InterpretedChain, UniversalTile<float>>()};
  return kernels;
}

}  // namespace epifuse::detail::hip
