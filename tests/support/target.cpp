#include "support/target.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <epifuse/ops/run.hpp>

namespace epifuse::test {
namespace {

using HostSpace =
    std::conditional_t<detail::is_gpu_space<DefaultSpace>, Kokkos::DefaultHostExecutionSpace, DefaultSpace>;

/// The host's, then the GPU's.
Workspace arenas[2];

template <class Function>
auto on_space(const Target& target, const Function& function) {
  return target.gpu ? function(DefaultSpace{}) : function(HostSpace{});
}

template <class MemorySpace>
auto bytes_at(const void* address, std::size_t bytes) {
  return Kokkos::View<char*, MemorySpace, Kokkos::MemoryUnmanaged>(
      static_cast<char*>(const_cast<void*>(address)), bytes);
}

const std::vector<std::string>& instruction_sets() {
  static float value = 0;
  static const Tensor tensor = Tensor::row_major(&value, DataType::f32, {1});
  static const auto names = explain({"", false, {.path = Path::fast}}, {tensor, {}, tensor}).candidates;
  return names;
}

std::vector<Target> find_targets() {
  std::vector<Target> found = {{"host/kokkos", false, {.path = Path::kokkos}}};
  for (const std::string& name : instruction_sets()) {
    found.push_back({"host/fast/" + name, false, {.path = Path::fast}, name});
  }
  if (detail::is_gpu_space<DefaultSpace>) {
    for (const bool specialize : {true, false}) {
      const std::string suffix = specialize ? "/specialized" : "/interpreted";
      found.push_back({"gpu/kokkos" + suffix, true, {.path = Path::kokkos, .specialize = specialize}});
      found.push_back({"gpu/automatic" + suffix, true, {.specialize = specialize}});
    }
  }
  if (const char* wanted = std::getenv("EPIFUSE_TEST_TARGETS")) {
    std::erase_if(found, [&](const Target& target) { return target.name.find(wanted) == std::string::npos; });
    if (found.empty()) throw std::runtime_error("EPIFUSE_TEST_TARGETS matches no target of this build");
  }
  return found;
}

}  // namespace

Runtime::Runtime() { Kokkos::initialize(); }

Runtime::~Runtime() {
  for (Workspace& block : arenas) block = {};
  Kokkos::finalize();
}

const std::vector<Target>& targets() {
  static const std::vector<Target> all = find_targets();
  return all;
}

bool is_instruction_set(const std::string& configuration) {
  return std::ranges::count(instruction_sets(), configuration) > 0;
}

Workspace make_workspace(const Target& target, std::size_t bytes) {
  return on_space(target, [&](const auto& space) { return epifuse::make_workspace(space, bytes); });
}

std::byte* arena(const Target& target, std::size_t bytes) {
  if (target.block.data != nullptr) return static_cast<std::byte*>(target.block.data);
  Workspace& block = arenas[target.gpu ? 1 : 0];
  if (block.data == nullptr || block.bytes < bytes) block = make_workspace(target, 2 * bytes + (1U << 20));
  return static_cast<std::byte*>(block.data);
}

void upload(const Target& target, void* to, const void* from, std::size_t bytes) {
  on_space(target, [&](const auto& space) {
    using MemorySpace = typename std::decay_t<decltype(space)>::memory_space;
    Kokkos::deep_copy(bytes_at<MemorySpace>(to, bytes), bytes_at<Kokkos::HostSpace>(from, bytes));
  });
}

void download(const Target& target, void* to, const void* from, std::size_t bytes) {
  on_space(target, [&](const auto& space) {
    using MemorySpace = typename std::decay_t<decltype(space)>::memory_space;
    Kokkos::deep_copy(bytes_at<Kokkos::HostSpace>(to, bytes), bytes_at<MemorySpace>(from, bytes));
  });
}

void run(const Target& target, const Arguments& arguments) {
  on_space(target, [&](const auto& space) {
    arguments.with_pipeline([&](const auto& pipeline) {
      epifuse::run(space, pipeline, arguments.destination, target.all_options());
    });
  });
}

Route explain(const Target& target, const Arguments& arguments) {
  return on_space(target, [&](const auto& space) {
    return arguments.with_pipeline([&](const auto& pipeline) {
      return epifuse::explain(space, pipeline, arguments.destination, target.all_options());
    });
  });
}

}  // namespace epifuse::test
