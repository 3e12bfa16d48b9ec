// Each misuse must stop the compiler with the message that CMakeLists.txt lists for it.
#include <epifuse/epifuse.hpp>

namespace ef = epifuse;

template <class Data>
using View = Kokkos::View<Data, ef::DefaultSpace::memory_space>;

void misuse([[maybe_unused]] const ef::DefaultSpace& space, [[maybe_unused]] const View<float*>& x) {
#if defined(CONST_DESTINATION)
  ef::activate(space, ef::relu(), x, View<const float*>(x));
#elif defined(UNSUPPORTED_TYPE)
  ef::activate(space, ef::relu(), View<short*>(), x);
#elif defined(MISSING_DERIVATIVE)
  ef::activate_backward(space, ef::round(), x, x, x);
#elif defined(MIXED_FACTORS)
  ef::matmul(View<float**>(), View<ef::Half**>());
#elif defined(UNREACHABLE_MEMORY)
  ef::activate(space, ef::relu(), Kokkos::View<float*, Kokkos::HostSpace>(), x);
#endif
}
