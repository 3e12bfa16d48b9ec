#include <epifuse/ops/execute.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include <epifuse/core/plan.hpp>
#include <epifuse/ops/dispatch.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {
namespace {

bool logs() {
  static const bool wanted = [] {
    const char* value = std::getenv("EPIFUSE_LOG");
    return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
  }();
  return wanted;
}

template <class Space>
void run_job(const Space& space, const Job& job) {
  if constexpr (is_host_space<Space>) {
    run_on_host(space, job);
  } else {
    run_on_gpu(space, job);
  }
}

template <class Space>
void log_route(const Space& space, Job job) {
  Route route;
  job.route = &route;
  run_job(space, job);
  std::fprintf(stderr, "%s %s on %s: %s path (%s): %s\n", job.label().c_str(),
               to_string(job.call.requests().front().tensor.shape).c_str(), Space::name(),
               route.path == Path::fast ? "fast" : "kokkos", route.configuration.c_str(),
               route.reason.c_str());
}

}  // namespace

void* Job::given_workspace(std::size_t bytes) const {
  const Workspace* workspace = options.workspace;
  if (workspace == nullptr) return nullptr;
  if (workspace->bytes < bytes || workspace->data == nullptr) {
    call.refuse("the workspace has " + std::to_string(workspace->data == nullptr ? 0 : workspace->bytes) +
                " bytes, but the call needs " + std::to_string(bytes) +
                "; size it with explain(...).workspace_bytes");
  }
  if (reinterpret_cast<std::uintptr_t>(workspace->data) % 16 != 0)
    call.refuse("the workspace must be aligned to 16 bytes");
  return workspace->data;
}

void Job::refuse_configuration(const std::vector<std::string>& candidates) const {
  std::string list;
  for (const std::string& name : candidates) list += (list.empty() ? "" : ", ") + name;
  call.refuse("configuration \"" + std::string(options.configuration) +
              "\" does not fit this call; these do: " + list);
}

template <class Space>
void execute(const Space& space, const Call& call, const Options& options,
             const Specialization& specialization, Route* route) {
  constexpr bool reaches_host = Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible;
  constexpr Memory unreachable = is_host_space<Space> ? Memory::device
                                 : reaches_host       ? Memory::any
                                                      : Memory::host;
  // Left uninitialised: a small call cannot afford to construct every step that it might have had.
  alignas(Program) std::byte room[sizeof(Program)];
  Program& program = *std::launder(reinterpret_cast<Program*>(room));
  if (plan(call, {unreachable, options.reproducible}, program)) {
    const Job job{call, program, options, specialization, route};
    if (route == nullptr && logs()) log_route(space, job);
    run_job(space, job);
  } else if (route != nullptr) {
    *route = {options.path == Path::kokkos ? Path::kokkos : Path::fast, "the source is empty", {}, {}, 0};
  } else {
    for (const Request& request : call.requests()) {
      Call fill(call.name());
      if (describe_empty_result(request, fill)) execute(space, fill, {.path = options.path});
    }
  }
}

#define EPIFUSE_ROW(Space) \
  template void execute(const Space&, const Call&, const Options&, const Specialization&, Route*);
EPIFUSE_HOST_SPACES(EPIFUSE_ROW)
#if defined(EPIFUSE_GPU_BACKEND)
EPIFUSE_ROW(DefaultSpace)
#endif
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
