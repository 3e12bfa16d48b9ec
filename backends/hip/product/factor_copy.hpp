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
  EPIFUSE_DEVICE void prefetch(int sector_bits) const {
    EPIFUSE_ROLLED
    for (auto i = static_cast<int>(threadIdx.x); i < lines_ << sector_bits;
         i += static_cast<int>(blockDim.x)) {
      const int element = (i & ((1 << sector_bits) - 1)) * (sector_bytes / Size);
      prefetch_line({element, length_}, source(i >> sector_bits, element));
    }
  }

 private:
  EPIFUSE_DEVICE const char* source(int line, int element) const {
    return displaced(first_, line * (layout_.k_major ? layout_.row_stride : layout_.depth_stride) +
                                 element * (layout_.k_major ? layout_.depth_stride : layout_.row_stride));
  }

  /// One access: whether the buffer has such a place, and whether the factor has data for it.
  struct Unit {
    bool fits;
    bool exists;
    int offset;
    const char* source;
  };

  template <int Grain>
  EPIFUSE_DEVICE Unit unit(int number) const {
    const int line = number >> layout_.unit_bits;
    const int element = (number & ((1 << layout_.unit_bits) - 1)) * (Grain / Size);
    return {number < units() && element < (layout_.k_major ? padded_depth_ : layout_.rows),
            line < lines_ && element < length_, line * layout_.pitch + element * Size, source(line, element)};
  }

  EPIFUSE_DEVICE int units() const {
    return (layout_.k_major ? layout_.rows : padded_depth_) << layout_.unit_bits;
  }

  template <int Grain>
  EPIFUSE_DEVICE void start_from(unsigned char* buffer) const {
    if constexpr (Grain > Size) {
      if (layout_.grain != Grain) return start_from<Grain / 2>(buffer);
    }
    const auto threads = static_cast<int>(blockDim.x);
#if defined(EPIFUSE_HAS_MMA)
    if constexpr (Grain >= 4) {
      EPIFUSE_ROLLED
      for (auto i = static_cast<int>(threadIdx.x); i < units(); i += threads) {
        const Unit next = unit<Grain>(i);
        if (next.fits)
          ptx::start_copy<Grain>(buffer + next.offset, next.exists ? next.source : first_, next.exists);
      }
    } else
#endif
    {
      constexpr int in_flight = 4;
      EPIFUSE_ROLLED
      for (auto i = static_cast<int>(threadIdx.x); i < units(); i += in_flight * threads) {
        std::uint32_t raw[in_flight][pack_words(Grain)];
        EPIFUSE_UNROLL
        for (int n = 0; n < in_flight; ++n) {
          const Unit next = unit<Grain>(i + n * threads);
          read_pack<Grain>(next.exists, next.source, raw[n]);
        }
        EPIFUSE_UNROLL
        for (int n = 0; n < in_flight; ++n) {
          const Unit next = unit<Grain>(i + n * threads);
          if (next.fits)
            *reinterpret_cast<typename Chunk<Grain>::Type*>(buffer + next.offset) =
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
