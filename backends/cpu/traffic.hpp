// When a call is large enough to manage its own traffic with memory.
#pragma once

#include <algorithm>
#include <array>

#include <epifuse/core/program.hpp>

namespace epifuse::detail::cpu {

/// How far ahead of a loop that reads memory in order its prefetches go.
inline constexpr int prefetch_distance_bytes = 2048;

/// Outputs are too large to be worth keeping in the caches.
inline bool outgrows_caches(const Program& program) {
  constexpr std::int64_t streaming_bytes = 16 << 20;
  return program.geometry.size() * size_of(program.step_array[program.lead].code.type) >= streaming_bytes;
}

/// Such an output is in the cache already when it is written.
inline bool is_also_read(const Program& program, const Step& store) {
  return std::ranges::any_of(program.steps(), [&](const Step& other) {
    return other.code.input == Input::tensor && other.operand.data == store.operand.data;
  });
}

/// Smaller inputs are likely to be in some cache, where prefetches only cost time.
inline bool comes_from_memory(const Program& program, int element_bytes) {
  constexpr std::int64_t cached_bytes = 4 << 20;
  return program.geometry.size() * element_bytes >= cached_bytes;
}

/// The steps whose inputs are worth prefetching, then nulls.
inline std::array<const Step*, 2> inputs_to_prefetch(const Program& program, int element_bytes) {
  std::array<const Step*, 2> found = {};
  if (!comes_from_memory(program, element_bytes)) return found;
  std::size_t count = 0;
  for (const Step& step : program.steps()) {
    if (count < found.size() && step.code.input == Input::tensor && step.operand.inner_stride == 1 &&
        step.operand.is_whole(program.geometry)) {
      found[count++] = &step;
    }
  }
  return found;
}

}  // namespace epifuse::detail::cpu
