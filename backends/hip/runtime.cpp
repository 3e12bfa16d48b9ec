#include <epifuse/backends/hip/runtime.hpp>

#include <algorithm>
#include <vector>

#include <epifuse/core/error.hpp>

namespace epifuse::detail::hip {
namespace {

Device query(int index) {
#if defined(__HIPCC__)
  hipDeviceProp_t properties;
  check(hipGetDeviceProperties(&properties, index), "querying the device");
  const std::size_t shared = properties.sharedMemPerBlock;
  const int cluster = 1;
  const bool warpgroups = false;
#else
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, index), "querying the device");
  const std::size_t shared = properties.sharedMemPerBlockOptin;
  const int cluster = properties.major >= 9 ? max_cluster : 1;
  const bool warpgroups = properties.major == 9 && properties.minor == 0;
#endif
  return {properties.name,
          properties.warpSize,
          properties.multiProcessorCount,
          static_cast<std::int64_t>(shared),
          properties.l2CacheSize,
          cluster,
          warpgroups};
}

const std::vector<Device>& devices() {
  static const std::vector<Device> all = [] {
    int count = 0;
    check(EPIFUSE_GPU(GetDeviceCount)(&count), "counting the devices");
    std::vector<Device> list;
    list.reserve(static_cast<std::size_t>(count));
    for (int index = 0; index < count; ++index) list.push_back(query(index));
    return list;
  }();
  return all;
}

int current_device() {
  int index = 0;
  check(EPIFUSE_GPU(GetDevice)(&index), "asking for the current device");
  return index;
}

#if !defined(__HIPCC__)
/// CUDA's description of a launch.
struct LaunchConfiguration : cudaLaunchConfig_t {
  cudaLaunchAttribute attributes[2] = {};

  LaunchConfiguration(const void* kernel, const Grid& grid, Stream on) : cudaLaunchConfig_t{} {
    if (grid.shared_bytes > 48 << 10) {
      // Always the device's limit, so that threads that launch one kernel at different sizes agree.
      const auto limit = static_cast<int>(devices()[current_device()].shared_bytes);
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
            "raising a kernel's shared memory");
    }
    gridDim = dim3(static_cast<unsigned>(grid.blocks));
    blockDim = dim3(grid.threads);
    dynamicSmemBytes = static_cast<std::size_t>(grid.shared_bytes);
    stream = on;
    attrs = attributes;
    if (grid.cluster > 1) {
      add(cudaLaunchAttributeClusterDimension).clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
    }
  }

  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes[numAttrs].id = id;
    return attributes[numAttrs++].val;
  }
};
#endif

}  // namespace

void check(EPIFUSE_GPU(Error_t) status, const char* action) {
  if (status == EPIFUSE_GPU(Success)) return;
  // Reported here, so it must not surface again in the caller's next check.
  static_cast<void>(EPIFUSE_GPU(GetLastError)());
  throw Error(std::string("epifuse: ") + action + " failed: " + EPIFUSE_GPU(GetErrorString)(status));
}

const Device& use_device(int index) {
  if (devices().size() > 1 && current_device() != index)
    check(EPIFUSE_GPU(SetDevice)(index), "selecting the device");
  return devices().at(index);
}

bool is_capturing(Stream stream) {
  EPIFUSE_GPU(StreamCaptureStatus) status{};
  check(EPIFUSE_GPU(StreamIsCapturing)(stream, &status), "asking whether the stream is being captured");
  return status != EPIFUSE_GPU(StreamCaptureStatusNone);
}

void launch(const void* kernel, [[maybe_unused]] bool overlapped, const Grid& grid, void** arguments,
            Stream stream) {
#if defined(__HIPCC__)
  const auto status = hipLaunchKernel(kernel, dim3(static_cast<unsigned>(grid.blocks)), dim3(grid.threads),
                                      arguments, static_cast<std::size_t>(grid.shared_bytes), stream);
#else
  LaunchConfiguration configuration(kernel, grid, stream);
  if (overlapped)
    configuration.add(cudaLaunchAttributeProgrammaticStreamSerialization)
        .programmaticStreamSerializationAllowed = 1;
  const auto status = cudaLaunchKernelExC(&configuration, kernel, arguments);
#endif
  check(status, "launching a kernel");
}

std::int64_t resident_blocks(const void* kernel, const Grid& grid, const Device& device) {
  int count = 0;
#if !defined(__HIPCC__)
  const LaunchConfiguration configuration(
      kernel, {grid.cluster, grid.threads, grid.shared_bytes, grid.cluster}, nullptr);
  if (grid.cluster > 1) {
    check(cudaOccupancyMaxActiveClusters(&count, kernel, &configuration), "asking for a kernel's occupancy");
    return std::int64_t{count} * grid.cluster;
  }
#endif
  check(EPIFUSE_GPU(OccupancyMaxActiveBlocksPerMultiprocessor)(&count, kernel, grid.threads,
                                                               static_cast<std::size_t>(grid.shared_bytes)),
        "asking for a kernel's occupancy");
  return std::int64_t{count} * device.multiprocessors;
}

}  // namespace epifuse::detail::hip
