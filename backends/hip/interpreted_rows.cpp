#include <epifuse/backends/hip/row_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <class Real>
std::span<const Kernel> interpreting_row_kernels() {
  constexpr int V = 16 / sizeof(Real);
  static const Kernel kernels[] = {row_entry<InterpretedChain, Tile<Real, V, 4, Holding::one_row, true>>(),
                                   row_entry<InterpretedChain, Tile<Real, V, 4, Holding::row_a_lane, true>>(),
                                   row_entry<InterpretedChain, UniversalTile<Real, Holding::one_row>>(),
                                   row_entry<InterpretedChain, UniversalTile<Real, Holding::row_a_lane>>()};
  return kernels;
}

template std::span<const Kernel> interpreting_row_kernels<float>();
template std::span<const Kernel> interpreting_row_kernels<double>();

}  // namespace epifuse::detail::hip
