// Prefetches a rectangle of memory a little at a time, so that it arrives while a product is computed.
#pragma once

#include <cstdint>

#include <epifuse/backends/cpu/kernels.hpp>
#include <epifuse/core/tile/descriptor.hpp>

namespace epifuse::detail::cpu {

[[gnu::always_inline]] inline void prefetch_far(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside any object.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

class Lookahead {
 public:
  Lookahead() = default;

  /// `lines` runs of `bytes`, `pitch` bytes apart. They need not be valid memory.
  Lookahead(const void* data, std::int64_t lines, std::int64_t bytes, std::int64_t pitch)
      : line_(reinterpret_cast<std::uintptr_t>(data)),
        next_(line_ & -cache_line),
        lines_(pitch == bytes ? 1 : lines),
        bytes_(pitch == bytes ? lines * bytes : bytes),
        pitch_(pitch) {}

  /// So many calls of `advance` are to cover the rectangle.
  Lookahead& over(std::int64_t turns) {
    const bool aligned = (line_ | pitch_) % cache_line == 0;
    rate_ = divide_up(lines_ * (divide_up(bytes_, cache_line) + (aligned ? 0 : 1)), turns);
    return *this;
  }

  /// Cache lines a turn.
  std::int64_t rate() const { return lines_ > 0 ? rate_ : 0; }

  /// Calls fetch(address) for this turn's cache lines.
  template <class Fetch>
  [[gnu::always_inline]] void advance(const Fetch& fetch) {
    for (std::int64_t left = rate_ * cache_line; lines_ > 0 && left > 0;) {
      const std::uintptr_t end = line_ + bytes_;
      const std::uintptr_t stop = std::min<std::uintptr_t>(end, next_ + left);
      std::uintptr_t at = next_;
      for (; at < stop; at += cache_line) fetch(at);
      left -= static_cast<std::int64_t>(at - next_);
      next_ = at;
      if (at < end) return;
      --lines_;
      line_ += pitch_;
      next_ = line_ & -cache_line;
    }
  }

 private:
  std::uintptr_t line_ = 0;
  std::uintptr_t next_ = 0;
  std::int64_t lines_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t pitch_ = 0;
  std::int64_t rate_ = 0;
};

}  // namespace epifuse::detail::cpu
