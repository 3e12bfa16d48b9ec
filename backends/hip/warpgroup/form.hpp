// What a warpgroup kernel knows at compile time.
#pragma once

#include <epifuse/backends/hip/product/shared_factor.hpp>
#include <epifuse/backends/hip/warpgroup/plan.hpp>

namespace epifuse::detail::hip {

/// A quad of lanes shares rows. Along the lines, a thread's rows are 8 apart, and the quad's packs take
/// turns. `Across` them, a thread's rows are one pack, and it has a quarter of the columns.
template <class T, int Rows, int Columns, int Groups, bool Across = false, bool Buffered = false>
struct WarpgroupForm {
  using Factor = T;
  using Sum = Accumulator<T, T>;
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  static constexpr WarpgroupShape shape{Rows, Columns, Groups, Across, Buffered};
  static constexpr bool across = Across;
  /// The matrix cores read shared memory while the threads go on.
  static constexpr bool ends_late = sizeof(T) <= 2;

  /// Of 64 rows, of which a thread has two.
  static constexpr int blocks = Rows / 64;
  static constexpr int thread_rows = 2 * blocks;
  static constexpr int thread_columns = Columns / 4;
  /// The elements of a pack, and the neighbouring columns of a thread.
  static constexpr int width = pack_width(sizeof(T));
  static constexpr int run = Across ? thread_columns : width;
  static_assert(!Across || (thread_rows == width && !ends_late));

  /// In the order of the matrix cores' results.
  using Sums = Sum[blocks][Columns / 2];

  static EPIFUSE_DEVICE auto& sum_of(auto& sums, int row, int column) {
    return sums[row % blocks][column / 2 * 4 + row / blocks * 2 + column % 2];
  }
};

}  // namespace epifuse::detail::hip
