// Copies a box of one factor from global to shared memory, with the whole block. What lies outside the factor
// becomes zeros.
#pragma once

#include <epifuse/backends/hip/product/plan.hpp>
#include <epifuse/backends/hip/product/ptx.hpp>

namespace epifuse::detail::hip {

/// `depth` rounded up to whole steps.
template <int Size>
EPIFUSE_DEVICE int padded_depth(int depth) {
  return (depth + step_bytes / Size - 1) & -(step_bytes / Size);
}

template <int Size>
class FactorCopy {
 public:
  /// The factor has `rows` rows and `depth` terms from `first` on, at most a buffer's.
  EPIFUSE_DEVICE FactorCopy(const FactorLayout& layout, const char* first, int rows, int depth)
      : layout_(layout),
        first_(const_cast<char*>(first)),
        lines_(layout.k_major ? rows : depth),
        length_(layout.k_major ? depth : rows),
        padded_depth_(padded_depth<Size>(depth)) {}

  /// The copy is whole once every thread has called `await` and then met at a barrier.
  EPIFUSE_DEVICE void start(unsigned char* buffer) const { start_from<16>(buffer); }

  static EPIFUSE_DEVICE void await() {
#if defined(EPIFUSE_HAS_MMA)
    ptx::await_copies();
#endif
  }

  /// Asks for the box to be brought into the last-level cache. Its lines must be contiguous.
  EPIFUSE_DEVICE void prefetch(int lane_bits) const {
    for_each_place(lane_bits, sector_bytes / Size, length_, [&](Walker at) {
      EPIFUSE_ROLLED
      for (; at.line < lines_; at.advance()) prefetch_line(true, at.source);
    });
  }

 private:
  /// Goes through one place of each of a thread's lines.
  struct Walker {
    int line;
    char* source;
    int offset;
    /// The factor has data at this place in the lines before this one.
    int end;
    int line_step;
    std::int64_t source_step;
    int offset_step;

    EPIFUSE_DEVICE void advance() {
      line += line_step;
      source = displaced(source, source_step);
      offset += offset_step;
    }
  };

  /// 2^lane_bits threads share the `width` elements of a line, `count` at a time.
  template <class Visit>
  EPIFUSE_DEVICE void for_each_place(int lane_bits, int count, int width, const Visit& visit) const {
    const std::int64_t line_stride = layout_.k_major ? layout_.row_stride : layout_.depth_stride;
    const std::int64_t element_stride = layout_.k_major ? layout_.depth_stride : layout_.row_stride;
    const auto thread = unhoisted<unsigned>(threadIdx.x);
    const auto line = static_cast<int>(thread >> lane_bits);
    const auto step = static_cast<int>(blockDim.x >> lane_bits);
    const auto lane = static_cast<int>(thread) - (line << lane_bits);
    EPIFUSE_ROLLED
    for (int element = lane * count; element < width; element += count << lane_bits) {
      visit(Walker{line, displaced(first_, line * line_stride + element * element_stride),
                   line * layout_.pitch + element * Size, element < length_ ? lines_ : 0, step,
                   step * line_stride, step * layout_.pitch});
    }
  }

  template <int Grain>
  EPIFUSE_DEVICE void start_from(unsigned char* buffer) const {
    if constexpr (Grain > Size) {
      if (layout_.grain != Grain) return start_from<Grain / 2>(buffer);
    }
    const int lines = layout_.k_major ? layout_.rows : padded_depth_;
    for_each_place(layout_.lane_bits, Grain / Size, layout_.k_major ? padded_depth_ : layout_.rows,
                   [&](Walker at) { copy_lines<Grain>(at, lines, buffer); });
  }

  template <int Grain>
  static EPIFUSE_DEVICE void copy_lines(Walker at, int lines, unsigned char* buffer) {
#if defined(EPIFUSE_HAS_MMA)
    if constexpr (Grain >= 4) {
      EPIFUSE_ROLLED
      for (; at.line < lines; at.advance())
        ptx::start_copy<Grain>(buffer + at.offset, at.source, at.line < at.end);
    } else
#endif
    {
      constexpr int in_flight = 4;
      EPIFUSE_ROLLED
      while (at.line < lines) {
        std::uint32_t raw[in_flight][pack_words(Grain)];
        Walker behind = at;
        EPIFUSE_UNROLL
        for (int n = 0; n < in_flight; ++n, at.advance())
          read_pack<Grain>({at.line, at.end}, at.source, raw[n]);
        EPIFUSE_UNROLL
        for (int n = 0; n < in_flight; ++n, behind.advance()) {
          if (behind.line < lines)
            *reinterpret_cast<typename Chunk<Grain>::Type*>(buffer + behind.offset) =
                Chunk<Grain>::from(raw[n]);
        }
      }
    }
  }

  const FactorLayout& layout_;
  char* first_;
  int lines_;
  int length_;
  int padded_depth_;
};

}  // namespace epifuse::detail::hip
