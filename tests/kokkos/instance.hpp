// An execution space instance other than the default one, and on a GPU a graph captured on it.
#pragma once

#include "kokkos/views.hpp"

#if defined(EPIFUSE_GPU_BACKEND)
#include <epifuse/backends/hip/runtime.hpp>
#endif

namespace epifuse::test {

#if defined(EPIFUSE_GPU_BACKEND)

inline void require_success(EPIFUSE_GPU(Error_t) status) {
  const std::string message = EPIFUSE_GPU(GetErrorString)(status);
  REQUIRE_MESSAGE(static_cast<int>(status) == 0, message);
}

class Instance {
 public:
  static constexpr bool is_separate = true;

  const DefaultSpace& space() const { return space_; }
  detail::hip::Stream stream() const { return static_cast<detail::hip::Stream>(stream_.get()); }

 private:
  static std::shared_ptr<void> new_stream() {
    detail::hip::Stream stream = nullptr;
    require_success(EPIFUSE_GPU(StreamCreateWithFlags)(&stream, EPIFUSE_GPU(StreamNonBlocking)));
    return {stream, EPIFUSE_GPU(StreamDestroy)};
  }

  std::shared_ptr<void> stream_ = new_stream();
  DefaultSpace space_{stream()};
};

class Capture {
 public:
  ~Capture() {
    if (graph_ != nullptr) CHECK(static_cast<int>(EPIFUSE_GPU(GraphExecDestroy)(graph_)) == 0);
  }

  /// The runtime fails the capture if `calls(space)` allocates, waits, or uses another stream.
  template <class Calls>
  void record(const Calls& calls) {
    Kokkos::fence();
    require_success(
        EPIFUSE_GPU(StreamBeginCapture)(instance_.stream(), EPIFUSE_GPU(StreamCaptureModeGlobal)));
    CHECK_NOTHROW(calls(instance_.space()));
    EPIFUSE_GPU(Graph_t) graph = nullptr;
    require_success(EPIFUSE_GPU(StreamEndCapture)(instance_.stream(), &graph));
    require_success(EPIFUSE_GPU(GraphInstantiateWithFlags)(&graph_, graph, 0));
    require_success(EPIFUSE_GPU(GraphDestroy)(graph));
  }

  void replay() const {
    require_success(EPIFUSE_GPU(GraphLaunch)(graph_, instance_.stream()));
    require_success(EPIFUSE_GPU(StreamSynchronize)(instance_.stream()));
  }

 private:
  Instance instance_;
  EPIFUSE_GPU(GraphExec_t) graph_ = nullptr;
};

#else

class Instance {
 public:
  /// An older Kokkos has one host instance, which only the fast path may share between threads.
  static constexpr bool is_separate = KOKKOS_VERSION >= 40400;

  const DefaultSpace& space() const { return space_; }

 private:
#if KOKKOS_VERSION >= 40400
  DefaultSpace space_ = Kokkos::Experimental::partition_space(DefaultSpace{}, std::vector{1}).front();
#else
  DefaultSpace space_;
#endif
};

#endif

}  // namespace epifuse::test
