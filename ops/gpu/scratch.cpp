#include <epifuse/ops/gpu/scratch.hpp>

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>

#include <epifuse/ops/workspace.hpp>

namespace epifuse::detail {
namespace {

struct Kept {
  int device;
  const void* stream;
  std::thread::id thread;
  Workspace workspace;
};

/// Streams and threads end without telling us, so the buffer unused for longest makes way.
constexpr std::size_t most_kept = 64;

std::mutex mutex;
std::list<Kept> most_recent_first;

}  // namespace

Workspace kept_workspace(const DefaultSpace& space, std::size_t bytes) {
  const Kept wanted{device_of(space), stream_of(space), std::this_thread::get_id(), {}};
  const std::lock_guard lock(mutex);
  if (most_recent_first.empty()) Kokkos::push_finalize_hook([] { most_recent_first.clear(); });
  const auto found = std::ranges::find_if(most_recent_first, [&](const Kept& kept) {
    return kept.device == wanted.device && kept.stream == wanted.stream && kept.thread == wanted.thread;
  });
  if (found != most_recent_first.end()) {
    most_recent_first.splice(most_recent_first.begin(), most_recent_first, found);
  } else {
    // Kokkos waits for the device before it frees device memory, so work in flight keeps its buffer.
    if (most_recent_first.size() == most_kept) most_recent_first.pop_back();
    most_recent_first.push_front(wanted);
  }
  Workspace& workspace = most_recent_first.front().workspace;
  if (workspace.bytes < bytes) {
    workspace = {};
    workspace = make_workspace(space, bytes);
  }
  return workspace;
}

}  // namespace epifuse::detail
