// Sites (sums_tile.hpp) whose streams pass through a buffer of the wave's rows, which the copy engine fills
// and empties while the next product runs. One operand may be read, and one written.
#pragma once

#include <epifuse/backends/hip/warpgroup/plan.hpp>
#include <epifuse/backends/hip/warpgroup/ptx.hpp>

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

namespace epifuse::detail::hip {

/// A wave's buffer, in shared memory, and the barrier that follows it.
struct RowBuffer {
  std::uint32_t first;
  Barrier filled;
  int parity;
};

template <class Places, int V, int R, int P>
struct BufferedSites : Places {
  RowBuffer buffer;
  /// What exists of the wave's rows and the block's columns.
  int rows;
  int columns;

  EPIFUSE_DEVICE BufferedSites(int first_row, int first_column, int m, int n, const RowBuffer& own)
      : Places(first_row, first_column, m, n),
        buffer(own),
        rows(max(min(m - (first_row - lane_number() / 4), 8 * R), 0)),
        columns(min(n - (first_column - lane_number() % 4 * V), 4 * V * P)) {}

  static constexpr EPIFUSE_FUNCTION int pitch(int size) { return buffer_pitch(4 * V * P, size); }

  /// Lane i copies row i.
  EPIFUSE_DEVICE char* line(const StepView& step, int size) const {
    const int lane = lane_number();
    return displaced(
        step.data(),
        ((this->row - lane / 4 + lane) * step.outer_stride() + this->column - lane % 4 * V) * size);
  }

  EPIFUSE_DEVICE std::uint32_t place(int u, int size) const {
    const int lane = lane_number();
    return buffer.first + (lane / 4 + u % R * 8) * pitch(size) + (lane % 4 + u / R * 4) * V * size;
  }

  static EPIFUSE_DEVICE void await_emptied() {
    ptx::await_stores();
    wave_barrier();
  }

  EPIFUSE_DEVICE void prefetch(const StepView& step, int size) const {
    if (lane_number() == 0) buffer.filled.arrive_and_expect(rows * columns * size);
    await_emptied();
    if (lane_number() < rows)
      ptx::copy_bytes(buffer.first + lane_number() * pitch(size), line(step, size), columns * size,
                      buffer.filled);
  }

  /// Follows `prefetch`.
  template <int Size>
  struct Reader {
    const BufferedSites* sites;
    std::uint32_t raw[4];

    EPIFUSE_DEVICE void start(const BufferedSites& /*sites*/, const StepView& /*step*/) {}
    EPIFUSE_DEVICE void wait(const BufferedSites& of, const StepView& /*step*/) {
      sites = &of;
      of.buffer.filled.await(of.buffer.parity);
    }
    EPIFUSE_DEVICE const std::uint32_t* get(int u) {
      ptx::read_shared(sites->place(u, Size), raw);
      return raw;
    }
  };

  template <int Size>
  struct Writer {
    static_assert(V * Size == 16);
    const BufferedSites& sites;
    char* line;

    EPIFUSE_DEVICE Writer(const BufferedSites& of, const StepView& step)
        : sites(of), line(of.line(step, Size)) {
      await_emptied();
    }
    EPIFUSE_DEVICE void put(int u, const std::uint32_t* raw) const {
      ptx::write_shared(sites.place(u, Size), raw);
    }
    EPIFUSE_DEVICE void finish() const {
      ptx::hand_over_shared();
      wave_barrier();
      if (lane_number() < sites.rows)
        ptx::store_bytes(line, sites.buffer.first + lane_number() * pitch(Size), sites.columns * Size);
    }
  };
};

}  // namespace epifuse::detail::hip

#endif
