#include <epifuse/ops/kokkos_interpreter.hpp>

// A GPU compiler's device pass would compile these kernels too, for nothing.
#if !defined(EPIFUSE_DEVICE_PASS)
namespace epifuse::detail {

#define EPIFUSE_ROW(Space)                                                            \
  template KokkosKernel<Space> interpreting_kokkos_kernel<Space, float>(Orientation); \
  template KokkosKernel<Space> interpreting_kokkos_kernel<Space, double>(Orientation);
EPIFUSE_HOST_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
#endif
