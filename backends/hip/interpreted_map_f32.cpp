#include <epifuse/backends/hip/map_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <>
std::span<const Kernel> interpreting_map_kernels<float>() {
  static const Kernel kernels[] = {map_entry<InterpretedChain, Tile<float, 8, 2, true>>(),
                                   map_entry<InterpretedChain, Tile<float, 4, 4, true>>(),
                                   map_entry<InterpretedChain, Tile<float, 8, 2, false>>(),
                                   map_entry<InterpretedChain, Tile<float, 4, 4, false>>()};
  return kernels;
}

}  // namespace epifuse::detail::hip
