// The CPU fast path: it takes every Program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <epifuse/core/product.hpp>
#include <epifuse/core/program.hpp>

namespace epifuse::detail {
struct ColumnSums;
}  // namespace epifuse::detail

namespace epifuse::detail::cpu {

/// The caller's threads. Work that is too small to share never reaches them.
struct Threads {
  using Task = void (*)(const void* data, std::int64_t index);

  const void* context;
  /// How many threads `spread` would use.
  int (*count)(const void* context);
  /// Runs task(data, i) for each i in [0, tasks), in contiguous ranges, and returns when all have finished.
  void (*spread)(const void* context, std::int64_t tasks, Task task, const void* data);
};

/// The names of the instruction sets that this build and this processor both have, best first.
std::span<const char* const> instruction_sets();

/// The scratch memory that `run` needs. It depends on neither the threads nor the instruction set.
std::size_t workspace_bytes(const Program& program);

/// Runs to completion. `instruction_set` indexes `instruction_sets()`; `workspace` is aligned to 16 bytes.
void run(const Program& program, int instruction_set, const Threads& threads, void* workspace);

/// Fills c, which is dense. An element's bits depend only on its terms and on the instruction set.
void multiply(const Product& product, int instruction_set, const Threads& threads);

/// Adds up the results of a product whose k was split.
void add_parts(const ColumnSums& parts, const Threads& threads);

}  // namespace epifuse::detail::cpu
