// Typed Views that hold a scenario's arrays.
#pragma once

#include <epifuse/epifuse.hpp>

#include "support/checks.hpp"
#include "support/norms.hpp"
#include "support/tensors.hpp"

namespace epifuse::test {

// Not the whole enumeration, whose `none` would hide the absent argument.
using DataType::f32, DataType::f64, DataType::f16, DataType::bf16, DataType::s32, DataType::s8, DataType::u8;

template <class Data, class ViewLayout = Kokkos::LayoutRight>
using ViewOf = Kokkos::View<Data, ViewLayout, DefaultSpace::memory_space>;

inline auto uninitialized() { return Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string("test")); }

/// The array must have rank 2 or less.
template <class Data, class ViewLayout = Kokkos::LayoutRight>
ViewOf<Data, ViewLayout> view_of(const Scenario& scenario, Id id) {
  using Result = ViewOf<Data, ViewLayout>;
  const Array& array = scenario.arrays[id];
  Result view;
  if constexpr (static_cast<int>(Result::rank) == 1) {
    view = Result(uninitialized(), array.shape[0]);
  } else {
    view = Result(uninitialized(), array.shape[0], array.shape[1]);
  }
  write(to_tensor(view), array.values);
  return view;
}

/// A scalar in the space's memory.
template <class T>
struct DeviceScalar {
  ViewOf<T> view{uninitialized()};

  explicit DeviceScalar(T value) { set(value); }
  void set(T value) const {
    upload({"", detail::is_gpu_space<DefaultSpace>}, view.data(), &value, sizeof(T));
  }
};

/// The targets that run on the default space.
inline std::vector<Target> default_space_targets() {
  std::vector<Target> on = targets();
  std::erase_if(on, [](const Target& target) { return target.gpu != detail::is_gpu_space<DefaultSpace>; });
  return on;
}

/// Calls `function(options)` for each path and each kind of kernel of the default space.
template <class Function>
void for_each_path(const Function& function) {
  for (const Target& target : default_space_targets()) {
    INFO(target.name);
    function(target.all_options());
  }
}

}  // namespace epifuse::test
