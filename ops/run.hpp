// Running a pipeline on an execution space instance.
#pragma once

#include <epifuse/ops/execute.hpp>
#include <epifuse/ops/kokkos_compat.hpp>
#include <epifuse/ops/pipeline.hpp>
#include <epifuse/ops/workspace.hpp>

#if defined(EPIFUSE_GPU_BACKEND)
#include <epifuse/ops/gpu/specialize.hpp>
#endif

namespace epifuse {

namespace detail {

template <class Space>
struct ReachableFrom {
  template <class MemorySpace>
  using Test = std::bool_constant<Kokkos::SpaceAccessibility<Space, MemorySpace>::accessible>;
};

/// With `Compile`, a GPU kernel is compiled here for a chain whose types are all known.
template <bool Compile, class Space, class Source, class Stages, bool FullGrid, class Destination>
void dispatch(const char* name, const Space& space, const Pipeline<Source, Stages, FullGrid>& pipeline,
              const Destination& destination, const Options& options, Route* route = nullptr) {
  static_assert(
      is_supported_space<Space>,
      "epifuse: this build does not serve that execution space; use Kokkos::DefaultHostExecutionSpace, "
      "or configure epifuse with the matching EPIFUSE_BACKEND");
  using Reach = ReachableFrom<Space>;
  static_assert(Traits<Source>::template memory_passes<Reach::template Test> &&
                    Stages::template memory_passes<Reach::template Test> &&
                    Traits<Destination>::template memory_passes<Reach::template Test>,
                "epifuse: a View is in memory that this execution space cannot reach; copy it there with "
                "Kokkos::create_mirror_view_and_copy, or run on the View's own execution space");
  Call call(name);
  describe_call(pipeline, destination, call);
#if defined(EPIFUSE_GPU_BACKEND)
  if constexpr (Compile && is_gpu_space<Space> && Traits<Source>::is_static && Stages::is_static &&
                Traits<Destination>::is_static) {
    using Special = Specializer<Source, Stages, Destination, FullGrid>;
    const auto functors = Special::functors(pipeline.stages);
    execute(space, call, options, Special::kernels(functors), route);
    return;
  }
#endif
  execute(space, call, options, {}, route);
}

}  // namespace detail

/// Runs a pipeline in one pass over memory, asynchronously on `space`. The destination is `none` when only
/// the taps are wanted. Throws Error, with nothing written, if an argument is wrong.
template <ExecutionSpace Space, Runnable P, OptionalTensor Destination>
void run(const Space& space, const P& pipeline, const Destination& destination, const Options& options = {}) {
  detail::dispatch<true>("run", space, detail::as_pipeline(pipeline), destination, options);
}

/// Checks the arguments as `run` does, and says which path it would take, why, and with how much scratch.
template <ExecutionSpace Space, Runnable P, OptionalTensor Destination>
Route explain(const Space& space, const P& pipeline, const Destination& destination,
              const Options& options = {}) {
  Route route;
  detail::dispatch<true>("explain", space, detail::as_pipeline(pipeline), destination, options, &route);
  return route;
}

}  // namespace epifuse
