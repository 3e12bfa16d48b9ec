// Rows of any width and alignment, moved in 16-byte accesses.
//
// A wave's elements are one run of memory: part of a row, or several whole rows with no gap between them. The
// wave copies that run to or from a buffer in shared memory, in aligned chunks plus single elements at the
// two ends. Its threads take their own elements from the buffer.
#pragma once

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/tile/sites.hpp>

namespace epifuse::detail::hip {

/// A buffer keeps its run's alignment, so it needs one chunk more than the run.
constexpr int staging_bytes(int wave, int packs, int size) { return wave * packs * size + 16; }

template <int Size>
EPIFUSE_DEVICE void write_shared(bool wanted, unsigned char* address, const std::uint32_t* raw) {
#if defined(__CUDA_ARCH__)
  if constexpr (Size <= 4) {
    // Inside a branch, nvcc would work out the whole address again for each element.
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.shared.u%3 [%1], %2; }" ::"r"(std::uint32_t{wanted}),
        "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(address))), "r"(raw[0]), "n"(8 * Size)
        : "memory");
    return;
  }
#endif
  if (wanted) *reinterpret_cast<typename Chunk<Size>::Type*>(address) = Chunk<Size>::from(raw);
}

/// With `Long` rows every step is known here, and accesses need no arithmetic for their addresses.
template <int U, bool Long>
struct StagedSites : Sites<1, U, false> {
  unsigned char* buffer;
  /// Where the wave's run starts, which is its first lane's first element.
  std::uint32_t run_line;
  std::uint32_t run_pack;
  /// The elements in the run, and the place of this thread's first among them.
  int length;
  int place;

  /// The whole wave calls this, and everything below.
  EPIFUSE_DEVICE StagedSites(const Sites<1, U, false>& sites, const Lines& lines, int pitch_bits,
                             unsigned char* wave_buffer)
      : Sites<1, U, false>(sites), buffer(wave_buffer), length(sum_in_wave(sites.count)) {
    const int row = Long ? 0 : lane_number() >> pitch_bits;
    const int member = lane_number() - (row << pitch_bits);
    run_line = sites.line - row;
    run_pack = sites.pack - member;
    place = row * static_cast<int>(lines.inner) + member;
  }

  EPIFUSE_DEVICE int pitch() const { return Long ? wave_size() : this->pack_step; }

  EPIFUSE_DEVICE auto cursor(const StepView& step, int size) const {
    const auto elements = Sites<1, U, false>::cursor(step, size);
    if constexpr (Long) {
      return Cursor<std::int64_t>{elements.first, wave_size() * size};
    } else {
      return elements;
    }
  }

  EPIFUSE_DEVICE char* run_start(const StepView& step, int size) const {
    const auto line_bytes = static_cast<std::uint32_t>(step.outer_stride()) * size;
    return advanced(advanced(step.data(), run_line, line_bytes), run_pack, static_cast<std::uint32_t>(size));
  }

  EPIFUSE_DEVICE void prefetch(const StepView& step, int size) const {
    char* const first = run_start(step, size);
    EPIFUSE_UNROLL
    for (int n = 0; n < U * size / sector_bytes; ++n) {
      const int offset = (n * wave_size() + lane_number()) * sector_bytes;
      prefetch_line(offset < length * size, displaced(first, offset));
    }
  }

  /// This thread's share of a copy. Offsets count from the aligned address at or before the run.
  template <int Size>
  struct Copy {
    static constexpr int chunks = U * Size / 16;
    char* aligned;
    /// The first chunk, and where whole chunks end.
    int chunk;
    int chunks_end;
    /// An element at one of the ends, or -1.
    int edge;
    /// The thread's own first element.
    int own;

    EPIFUSE_DEVICE Copy(const StagedSites& sites, const StepView& step) {
      char* const first = sites.run_start(step, Size);
      const auto begin = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % 16);
      const int end = begin + sites.length * Size;
      const int chunks_begin = (begin + 15) & ~15;
      const int byte = lane_number() * Size;
      aligned = displaced(first, -begin);
      chunk = chunks_begin + lane_number() * 16;
      chunks_end = (end & ~15) > chunks_begin ? end & ~15 : chunks_begin;
      const int candidate = byte < 16 ? begin + byte : chunks_end + byte - 16;
      edge = candidate < end && (byte >= 16 || candidate < chunks_begin) ? candidate : -1;
      own = begin + sites.place * Size;
    }

    EPIFUSE_DEVICE int at(int n) const { return chunk + n * 16 * wave_size(); }
  };

  template <int Bytes>
  EPIFUSE_DEVICE typename Chunk<Bytes>::Type& shared(int offset) const {
    return *reinterpret_cast<typename Chunk<Bytes>::Type*>(buffer + offset);
  }

  template <int Size>
  struct Reader {
    std::uint32_t chunks[Copy<Size>::chunks][4];
    std::uint32_t element[pack_words(Size)];
    const unsigned char* own;
    int step_bytes;

    EPIFUSE_DEVICE void start(const StagedSites& sites, const StepView& step) {
      const Copy<Size> copy(sites, step);
      char* const first = displaced(copy.aligned, copy.chunk);
      EPIFUSE_UNROLL
      for (int n = 0; n < copy.chunks; ++n)
        read_pack<16, true>(copy.at(n) < copy.chunks_end, displaced(first, n * 16 * wave_size()), chunks[n]);
      read_pack<Size>(copy.edge >= 0, displaced(copy.aligned, copy.edge), element);
    }

    EPIFUSE_DEVICE void wait(const StagedSites& sites, const StepView& step) {
      const Copy<Size> copy(sites, step);
      wave_barrier();
      EPIFUSE_UNROLL
      for (int n = 0; n < copy.chunks; ++n) {
        if (copy.at(n) < copy.chunks_end) sites.template shared<16>(copy.at(n)) = Chunk<16>::from(chunks[n]);
      }
      if (copy.edge >= 0) sites.template shared<Size>(copy.edge) = Chunk<Size>::from(element);
      wave_barrier();
      own = sites.buffer + copy.own;
      step_bytes = sites.pitch() * Size;
    }

    /// An element that does not exist is some other part of the buffer.
    EPIFUSE_DEVICE const std::uint32_t* get(int u) {
      Chunk<Size>::split(*reinterpret_cast<const typename Chunk<Size>::Type*>(own + u * step_bytes), element);
      return element;
    }
  };

  template <int Size>
  struct Writer {
    const StagedSites& sites;
    Copy<Size> copy;
    unsigned char* own;

    EPIFUSE_DEVICE Writer(const StagedSites& of, const StepView& step)
        : sites(of), copy(of, step), own(of.buffer + copy.own) {
      wave_barrier();
    }

    EPIFUSE_DEVICE void put(int u, const std::uint32_t* raw) const {
      write_shared<Size>(sites.active(u), own + u * sites.pitch() * Size, raw);
    }

    EPIFUSE_DEVICE void finish() const {
      wave_barrier();
      char* const first = displaced(copy.aligned, copy.chunk);
      std::uint32_t raw[4];
      EPIFUSE_UNROLL
      for (int n = 0; n < copy.chunks; ++n) {
        Chunk<16>::split(sites.template shared<16>(copy.at(n)), raw);
        write_pack<16, true>(copy.at(n) < copy.chunks_end, displaced(first, n * 16 * wave_size()), raw);
      }
      Chunk<Size>::split(sites.template shared<Size>(copy.edge < 0 ? 0 : copy.edge), raw);
      write_pack<Size>(copy.edge >= 0, displaced(copy.aligned, copy.edge), raw);
    }
  };
};

template <class Real, int U, Staging S>
struct StagedTile : Tile<Real, 1, U, Holding::one_row, false> {
  using Sites = StagedSites<U, S == Staging::long_rows>;
  static constexpr TileShape shape{1, U, Holding::one_row, false, S};
};

}  // namespace epifuse::detail::hip
