#pragma once

#include <epifuse/ops/kokkos_compat.hpp>
#include <epifuse/ops/options.hpp>

namespace epifuse {

/// Allocates scratch for `space`, usually `explain(...).workspace_bytes` of it. Like a View, it must be gone
/// before Kokkos::finalize.
template <ExecutionSpace Space>
Workspace make_workspace(const Space& space, std::size_t bytes) {
  using Buffer = Kokkos::View<char*, typename Space::memory_space>;
  const std::string label = "epifuse::workspace";
  auto buffer =
      std::make_shared<Buffer>(Kokkos::view_alloc(space, Kokkos::WithoutInitializing, label), bytes);
  return {buffer->data(), bytes, buffer};
}

}  // namespace epifuse
