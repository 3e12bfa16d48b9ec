// The CPU's memory, copies and clock. The calls of epifuse are added in a file that includes Kokkos.
#pragma once

#include "machine.hpp"

namespace epifuse::bench {

class HostMachine : public Machine {
 public:
  [[nodiscard]] std::string description() const override;
  [[nodiscard]] Memory memory() const override { return Memory::host; }
  [[nodiscard]] std::size_t cache_bytes() const override;
  [[nodiscard]] std::size_t sector_bytes() const override { return 64; }

  std::shared_ptr<void> allocate(std::size_t bytes) override;
  void fill(void* data, std::size_t count, DataType type, Range range) override;
  void poison(void* data, std::size_t bytes) override;
  std::vector<std::byte> gather(const void* data, std::size_t size, std::size_t stride,
                                std::size_t count) override;
  void copy(Copy how, void* to, const void* from, std::size_t bytes) override;

  void wait() override {}
  Replay record(const Calls& calls, std::size_t count) override {
    return record_host_time(*this, calls, count);
  }
};

}  // namespace epifuse::bench
