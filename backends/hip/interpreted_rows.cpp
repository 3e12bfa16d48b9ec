#include <epifuse/backends/hip/row_kernel.hpp>
#include <epifuse/core/tile/interpreter.hpp>

namespace epifuse::detail::hip {

template <class Real>
std::span<const Kernel> interpreting_row_kernels() {
  static const Kernel kernels[] = {row_entry<InterpretedChain, UniversalTile<Real, Orientation::along>>(),
                                   row_entry<InterpretedChain, UniversalTile<Real, Orientation::across>>()};
  return kernels;
}

template std::span<const Kernel> interpreting_row_kernels<float>();
template std::span<const Kernel> interpreting_row_kernels<double>();

}  // namespace epifuse::detail::hip
