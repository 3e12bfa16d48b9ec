#include "host_machine.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <map>
#include <new>

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace epifuse::bench {
namespace {

std::size_t thread_count() {
#if defined(_OPENMP)
  return static_cast<std::size_t>(omp_get_max_threads());
#else
  return 1;
#endif
}

/// Gives each thread one part of [0, count), cut at multiples of 64.
template <class Body>
void spread(std::size_t count, const Body& body) {
  // Waking a thread costs more than copying this many bytes.
  constexpr std::size_t least_for_threads = std::size_t{32} << 10;
  const std::size_t parts = count < least_for_threads ? 1 : thread_count();
  if (parts == 1) return body(0, count);
  const std::size_t share = (count / parts / 64 + 1) * 64;
#if defined(_OPENMP)
#pragma omp parallel for schedule(static)
#endif
  for (std::size_t part = 0; part < parts; ++part) {
    body(std::min(part * share, count), std::min((part + 1) * share, count));
  }
}

void copy_packs(std::byte* to, const std::byte* from, std::size_t bytes) {
#pragma GCC unroll 4
  for (std::size_t offset = 0; offset < bytes; offset += 16) {
    std::memcpy(to + offset, from + offset, 16);
    // Keeps the compiler from replacing the loop with one memcpy.
    asm volatile("" ::: "memory");
  }
}

}  // namespace

std::string HostMachine::description() const { return "host, threads: " + std::to_string(thread_count()); }

std::size_t HostMachine::cache_bytes() const {
  // Linux lists each processor's caches. Processors that share one are counted once.
  std::map<std::string, std::size_t> kibibytes;
  for (int processor = 0;; ++processor) {
    const std::string folder = "/sys/devices/system/cpu/cpu" + std::to_string(processor) + "/cache/index3/";
    std::string sharers;
    if (!(std::ifstream(folder + "shared_cpu_list") >> sharers)) break;
    std::ifstream(folder + "size") >> kibibytes[sharers];
  }
  std::size_t total = 0;
  for (const auto& [sharers, size] : kibibytes) total += size << 10;
  constexpr std::size_t when_unknown = std::size_t{64} << 20;
  return total > 0 ? total : when_unknown;
}

std::shared_ptr<void> HostMachine::allocate(std::size_t bytes) {
  static constexpr std::align_val_t page{4096};
  return {::operator new(bytes, page), [](void* data) { ::operator delete(data, page); }};
}

void HostMachine::fill(void* data, std::size_t count, DataType type, Range range) {
  spread(count, [=](std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end; ++index) store_random(data, index, type, range);
  });
}

void HostMachine::poison(void* data, std::size_t bytes) {
  spread(bytes, [=](std::size_t begin, std::size_t end) {
    std::memset(static_cast<std::byte*>(data) + begin, 0xff, end - begin);
  });
}

std::vector<std::byte> HostMachine::gather(const void* data, std::size_t size, std::size_t stride,
                                           std::size_t count) {
  std::vector<std::byte> bytes(size * count);
  for (std::size_t index = 0; index < count; ++index) {
    std::memcpy(&bytes[index * size], static_cast<const std::byte*>(data) + index * stride * size, size);
  }
  return bytes;
}

void HostMachine::copy(Copy how, void* to, const void* from, std::size_t bytes) {
  spread(bytes, [=](std::size_t begin, std::size_t end) {
    std::byte* const first_to = static_cast<std::byte*>(to) + begin;
    const std::byte* const first_from = static_cast<const std::byte*>(from) + begin;
    if (how == Copy::library) {
      std::memcpy(first_to, first_from, end - begin);
    } else {
      copy_packs(first_to, first_from, end - begin);
    }
  });
}

Replay record_host_time(Machine& machine, const Calls& calls, std::size_t count) {
  return [&machine, calls, count](int repeats) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> seconds;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const auto start = Clock::now();
      for (std::size_t call = 0; call < count; ++call) calls(call);
      seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
      machine.wait();
    }
    return seconds;
  };
}

}  // namespace epifuse::bench
