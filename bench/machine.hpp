// What the benchmark needs from a CPU or a GPU: memory, copies, a clock, and calls of epifuse. Only the files
// that implement the calls include Kokkos.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <epifuse/ops/options.hpp>

#include "case.hpp"
#include "interfaces/samples.h"
#include "random_data.hpp"
#include "variants.hpp"

namespace epifuse::bench {

/// A call with its tensors bound.
struct Launch {
  std::function<void(const Options&)> run;
  std::function<Route(const Options&)> explain;
};

/// Makes the call with this number.
using Calls = std::function<void(std::size_t)>;

/// Repeats a batch of calls the given number of times, and returns the seconds that each repeat took.
using Replay = std::function<std::vector<double>(int)>;

enum class Copy : std::uint8_t { library, kernel };

class Machine {
 public:
  virtual ~Machine() = default;

  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual Memory memory() const = 0;
  [[nodiscard]] virtual std::size_t cache_bytes() const = 0;
  [[nodiscard]] virtual std::size_t sector_bytes() const = 0;

  /// Aligned to 256 bytes at least.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual void fill(void* data, std::size_t count, DataType type, Range range) = 0;
  /// Sets every bit, which is a NaN in each floating-point type.
  virtual void poison(void* data, std::size_t bytes) = 0;
  /// Brings `count` elements of `size` bytes, `stride` elements apart, to the host.
  virtual std::vector<std::byte> gather(const void* data, std::size_t size, std::size_t stride,
                                        std::size_t count) = 0;
  /// Addresses and size are multiples of 16.
  virtual void copy(Copy how, void* to, const void* from, std::size_t bytes) = 0;

  /// A cudaStream_t or a hipStream_t, on a GPU.
  [[nodiscard]] virtual void* native_stream() const { return nullptr; }
  /// Waits for the work so far, and throws if it failed.
  virtual void wait() = 0;
  /// False after a fault that this process cannot recover from.
  virtual bool usable() { return true; }
  /// A batch of the calls numbered 0 to count - 1, timed on the machine itself.
  virtual Replay record(const Calls& calls, std::size_t count) = 0;

  /// The operation with its stages in a Chain.
  virtual Launch bind(const Operation& operation, const Buffers& buffers) = 0;
  /// The case as a typed `|` chain, where that compiles a kernel of its own and this program has it.
  virtual std::optional<Launch> bind_typed(const Case& /*problem*/, const Buffers& /*buffers*/) { return {}; }
  /// For the variants `pipe` and `named`.
  virtual Launch bind_views(Variant variant, Sample sample, const Buffers& buffers) = 0;
  virtual void run_unfused(const Case& problem, const Buffers& buffers) = 0;
  virtual void launch_empty_kernel() = 0;
};

/// A batch timed by the host's clock. On a GPU that is the cost of launching the calls.
Replay record_host_time(Machine& machine, const Calls& calls, std::size_t count);

/// Initialises Kokkos, and finalises it when the result is destroyed.
std::shared_ptr<void> start_kokkos(int& argc, char** argv);

/// `any` is the backend's default. Throws if the build has no such machine.
std::unique_ptr<Machine> make_machine(Memory memory);

}  // namespace epifuse::bench
