#include <epifuse/ops/kokkos_interpreter.hpp>

namespace epifuse::detail {

template KokkosKernel<DefaultSpace> interpreting_kokkos_kernel<DefaultSpace, float>(Orientation);

}  // namespace epifuse::detail
