// A GPU's memory, copies and clock, on a stream of its own. Batches are captured as graphs and timed by
// events.
#pragma once

#include <stdexcept>
#include <type_traits>

#include <epifuse/ops/kokkos_compat.hpp>

#include "machine.hpp"

// The two runtimes differ only by the prefix of the names used here.
#if defined(EPIFUSE_BACKEND_CUDA)
#define EPIFUSE_RUNTIME(name) cuda##name
#else
#define EPIFUSE_RUNTIME(name) hip##name
#endif
#define EPIFUSE_CHECKED(name, ...) check_status(#name, EPIFUSE_RUNTIME(name)(__VA_ARGS__))

namespace epifuse::bench {

inline void check_status(const char* call, EPIFUSE_RUNTIME(Error_t) status) {
  if (status == EPIFUSE_RUNTIME(Success)) return;
  // Left set, the error would also fail the next case.
  static_cast<void>(EPIFUSE_RUNTIME(GetLastError)());
  throw std::runtime_error(std::string(call) + ": " + EPIFUSE_RUNTIME(GetErrorString)(status));
}

template <class T, class Destroy>
std::shared_ptr<T> own(T* handle, Destroy destroy) {
  return {handle, [destroy](T* held) {
            if (held != nullptr) static_cast<void>(destroy(held));
          }};
}

template <class Body>
__global__ void for_each_index(std::size_t count, Body body) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) body(index);
}

struct FillElement {
  void* data;
  DataType type;
  Range range;
  __device__ void operator()(std::size_t index) const { store_random(data, index, type, range); }
};

struct GatherElement {
  char* to;
  const char* from;
  std::size_t size;
  std::size_t stride;
  __device__ void operator()(std::size_t index) const {
    for (std::size_t byte = 0; byte < size; ++byte)
      to[index * size + byte] = from[index * stride * size + byte];
  }
};

struct CopyPack {
  uint4* to;
  const uint4* from;
  __device__ void operator()(std::size_t index) const { to[index] = from[index]; }
};

class GpuMachine : public Machine {
 public:
  using Stream = EPIFUSE_RUNTIME(Stream_t);

  GpuMachine() {
    int device = 0;
    EPIFUSE_CHECKED(GetDevice, &device);
    EPIFUSE_CHECKED(GetDeviceProperties, &properties_, device);
    Stream created = nullptr;
    EPIFUSE_CHECKED(StreamCreateWithFlags, &created, EPIFUSE_RUNTIME(StreamNonBlocking));
    stream_ = own(created, EPIFUSE_RUNTIME(StreamDestroy));
  }

  [[nodiscard]] Stream stream() const { return stream_.get(); }
  [[nodiscard]] void* native_stream() const override { return stream(); }
  [[nodiscard]] std::string description() const override { return properties_.name; }
  [[nodiscard]] Memory memory() const override { return Memory::device; }
  [[nodiscard]] std::size_t cache_bytes() const override { return properties_.l2CacheSize; }
  [[nodiscard]] std::size_t sector_bytes() const override { return 32; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* data = nullptr;
    EPIFUSE_CHECKED(Malloc, &data, bytes);
    return own(data, EPIFUSE_RUNTIME(Free));
  }

  void fill(void* data, std::size_t count, DataType type, Range range) override {
    launch(count, FillElement{data, type, range});
  }

  void poison(void* data, std::size_t bytes) override {
    EPIFUSE_CHECKED(MemsetAsync, data, 0xff, bytes, stream());
  }

  std::vector<std::byte> gather(const void* data, std::size_t size, std::size_t stride,
                                std::size_t count) override {
    std::vector<std::byte> bytes(size * count);
    if (staging_bytes_ < bytes.size()) {
      staging_ = allocate(bytes.size());
      staging_bytes_ = bytes.size();
    }
    launch(count,
           GatherElement{static_cast<char*>(staging_.get()), static_cast<const char*>(data), size, stride});
    EPIFUSE_CHECKED(MemcpyAsync, bytes.data(), staging_.get(), bytes.size(),
                    EPIFUSE_RUNTIME(MemcpyDeviceToHost), stream());
    wait();
    return bytes;
  }

  void copy(Copy how, void* to, const void* from, std::size_t bytes) override {
    if (how == Copy::library) {
      EPIFUSE_CHECKED(MemcpyAsync, to, from, bytes, EPIFUSE_RUNTIME(MemcpyDeviceToDevice), stream());
    } else {
      launch(bytes / sizeof(uint4), CopyPack{static_cast<uint4*>(to), static_cast<const uint4*>(from)});
    }
  }

  void wait() override { EPIFUSE_CHECKED(StreamSynchronize, stream()); }

  bool usable() override { return EPIFUSE_RUNTIME(StreamSynchronize)(stream()) == EPIFUSE_RUNTIME(Success); }

  Replay record(const Calls& calls, std::size_t count) override {
    const auto graph = capture(calls, count);
    EPIFUSE_RUNTIME(GraphExec_t) instance = nullptr;
#if defined(EPIFUSE_BACKEND_CUDA)
    EPIFUSE_CHECKED(GraphInstantiateWithFlags, &instance, graph.get(), 0);
#else
    EPIFUSE_CHECKED(GraphInstantiate, &instance, graph.get(), nullptr, nullptr, 0);
#endif
    return [this, executable = own(instance, EPIFUSE_RUNTIME(GraphExecDestroy))](int repeats) {
      return replay(executable.get(), static_cast<std::size_t>(repeats));
    };
  }

 private:
  template <class Handle>
  using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

  template <class Body>
  void launch(std::size_t count, const Body& body) {
    constexpr unsigned block = 256;
    const auto grid = static_cast<unsigned>((count + block - 1) / block);
    for_each_index<<<grid, block, 0, stream()>>>(count, body);
    check_status("a launch", EPIFUSE_RUNTIME(GetLastError)());
  }

  Owned<EPIFUSE_RUNTIME(Graph_t)> capture(const Calls& calls, std::size_t count) {
    EPIFUSE_CHECKED(StreamBeginCapture, stream(), EPIFUSE_RUNTIME(StreamCaptureModeThreadLocal));
    EPIFUSE_RUNTIME(Graph_t) graph = nullptr;
    try {
      for (std::size_t call = 0; call < count; ++call) calls(call);
    } catch (...) {
      // The next case needs the stream out of capture.
      static_cast<void>(EPIFUSE_RUNTIME(StreamEndCapture)(stream(), &graph));
      static_cast<void>(EPIFUSE_RUNTIME(GetLastError)());
      own(graph, EPIFUSE_RUNTIME(GraphDestroy));
      throw;
    }
    EPIFUSE_CHECKED(StreamEndCapture, stream(), &graph);
    return own(graph, EPIFUSE_RUNTIME(GraphDestroy));
  }

  /// One untimed replay goes first, and the others queue behind it, so that none includes the host's latency.
  std::vector<double> replay(EPIFUSE_RUNTIME(GraphExec_t) executable, std::size_t repeats) {
    while (events_.size() <= repeats) {
      EPIFUSE_RUNTIME(Event_t) event = nullptr;
      EPIFUSE_CHECKED(EventCreate, &event);
      events_.push_back(own(event, EPIFUSE_RUNTIME(EventDestroy)));
    }
    for (std::size_t repeat = 0; repeat <= repeats; ++repeat) {
      EPIFUSE_CHECKED(GraphLaunch, executable, stream());
      EPIFUSE_CHECKED(EventRecord, events_[repeat].get(), stream());
    }
    wait();
    std::vector<double> seconds;
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      float milliseconds = 0;
      EPIFUSE_CHECKED(EventElapsedTime, &milliseconds, events_[repeat].get(), events_[repeat + 1].get());
      seconds.push_back(milliseconds * 1e-3);
    }
    return seconds;
  }

#if defined(EPIFUSE_BACKEND_CUDA)
  cudaDeviceProp properties_{};
#else
  hipDeviceProp_t properties_{};
#endif
  Owned<Stream> stream_;
  std::vector<Owned<EPIFUSE_RUNTIME(Event_t)>> events_;
  std::shared_ptr<void> staging_;
  std::size_t staging_bytes_ = 0;
};

}  // namespace epifuse::bench

#undef EPIFUSE_CHECKED
#undef EPIFUSE_RUNTIME
