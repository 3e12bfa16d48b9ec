// How many threads a call's work repays, and each one's share.
#pragma once

#include <algorithm>
#include <cstdint>

#include <epifuse/backends/cpu/backend.hpp>

namespace epifuse::detail::cpu {

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// Piece `index` of `count` things cut into `pieces` that differ by at most one.
inline Range share(std::int64_t count, std::int64_t pieces, std::int64_t index) {
  if (pieces == 1) return {0, count};
  const std::int64_t size = count / pieces;
  const std::int64_t larger = count % pieces;
  return {index * size + std::min(index, larger), (index + 1) * size + std::min(index + 1, larger)};
}

/// A rough cost of one element, in copies of one f32 within the cache.
int cost_of(const Program& program);

std::int64_t threads_for(const Threads& threads, std::int64_t elements, int cost);
std::int64_t threads_for(const Threads& threads, const Program& program);

/// Calls `function` with contiguous Ranges of the units, on at most `thread_count` threads.
template <class Function>
void spread(const Threads& threads, std::int64_t thread_count, std::int64_t units, const Function& function) {
  const std::int64_t tasks = std::min(thread_count, units);
  if (tasks == 1) return function(Range{0, units});
  const auto task = [=](std::int64_t index) { function(share(units, tasks, index)); };
  threads.spread(
      threads.context, tasks,
      [](const void* data, std::int64_t index) { (*static_cast<decltype(&task)>(data))(index); }, &task);
}

}  // namespace epifuse::detail::cpu
