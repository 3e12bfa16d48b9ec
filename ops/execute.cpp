#include <epifuse/ops/execute.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>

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
void log_route(const Space& space, Job job) {
  Route route;
  job.route = &route;
  run_job(space, job);
  std::fprintf(stderr, "%s %s on %s: %s path (%s): %s\n", job.label().c_str(),
               to_string(job.outline.source.shape).c_str(), Space::name(),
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
  const Outline outline = check(call, unreachable);
  if (outline.source.shape.size() > 0) {
    UninitializedProgram program;
    plan(call, outline, options.reproducible, *program);
    const Job job{call, outline, *program, options, specialization, route};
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
EPIFUSE_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
