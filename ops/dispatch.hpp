// What the host's and the GPU's choice of path have in common.
#pragma once

#include <epifuse/core/check.hpp>
#include <epifuse/core/program.hpp>
#include <epifuse/ops/execute.hpp>
#include <epifuse/ops/kokkos_compat.hpp>

namespace epifuse::detail {

/// A checked call that has elements.
struct Job {
  const Call& call;
  const Outline& outline;
  const Program& program;
  const Options& options;
  const Specialization& specialization;
  /// If set, the job fills this and runs nothing.
  Route* route;

  /// The name that Kokkos Tools see.
  std::string label() const { return std::string("epifuse::") + call.name(); }

  /// The caller's workspace, once it is seen to hold `bytes`; null if the caller gave none.
  void* given_workspace(std::size_t bytes) const;

  [[noreturn]] void refuse_configuration(const std::vector<std::string>& candidates) const;
};

template <class Space>
void run_on_host(const Space& space, const Job& job);

void run_on_gpu(const DefaultSpace& space, const Job& job);

template <class Space>
void run_job(const Space& space, const Job& job) {
  if constexpr (is_host_space<Space>) {
    run_on_host(space, job);
  } else {
    run_on_gpu(space, job);
  }
}

/// Shows a fast path to Kokkos Tools as the parallel_for that it stands in for.
class ToolsScope {
 public:
  template <class Space>
  ToolsScope(const Space& space, const Job& job) : active_(Kokkos::Tools::profileLibraryLoaded()) {
    if (active_)
      Kokkos::Tools::beginParallelFor(job.label(), Kokkos::Profiling::Experimental::device_id(space), &id_);
  }
  ToolsScope(const ToolsScope&) = delete;
  ToolsScope& operator=(const ToolsScope&) = delete;
  ~ToolsScope() {
    if (active_) Kokkos::Tools::endParallelFor(id_);
  }

 private:
  bool active_;
  std::uint64_t id_ = 0;
};

}  // namespace epifuse::detail
