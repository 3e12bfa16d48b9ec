// The product of one chunk of a's rows and of the image of b, added to a thread's sums.
//
// Matrix cores take factors of one or two bytes from shared memory themselves, and end later. Wider ones pass
// through registers: f64 to the matrix cores, and f32 to plain multiply-adds.
#pragma once

#include <epifuse/backends/hip/warpgroup/form.hpp>
#include <epifuse/backends/hip/warpgroup/ptx.hpp>

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

namespace epifuse::detail::hip {

template <class Form>
struct ChunkProduct {
  using T = typename Form::Factor;
  using Sums = typename Form::Sums;

  /// The warpgroup's rows, and b.
  std::uint32_t a;
  std::uint32_t b;
  /// The thread's first row among those.
  int row;
  /// From this chunk on. Both factors are zero beyond them.
  int terms;

  EPIFUSE_DEVICE void add_to(Sums& sums) const {
    if constexpr (Form::ends_late) {
      start_on_warpgroup(sums);
    } else if constexpr (sizeof(T) == 8) {
      add_doubles(sums);
    } else {
      add_floats(sums);
    }
  }

 private:
  static constexpr int R = Form::thread_rows;
  /// The elements of a pack.
  static constexpr int V = 16 / sizeof(T);

  /// The blocks take sets of eight rows in turn, so that a thread's rows are evenly spaced.
  EPIFUSE_DEVICE void start_on_warpgroup(Sums& sums) const {
    ptx::begin_products();
    EPIFUSE_UNROLL
    for (int step = 0; step < chunk_line_bytes; step += step_bytes) {
      EPIFUSE_UNROLL
      for (int block = 0; block < Form::blocks; ++block) {
        ptx::start_product<T>(
            ptx::describe_factor(a + block * swizzle_bytes + step, Form::blocks * swizzle_bytes),
            ptx::describe_factor(b + step, swizzle_bytes), sums[block]);
      }
    }
    ptx::commit_products();
  }

  /// One pack of terms, for each of the thread's rows.
  EPIFUSE_DEVICE void read_rows(int pack, T (&left)[R][V]) const {
    if constexpr (Form::across) {
      EPIFUSE_UNROLL
      for (int i = 0; i < V; ++i) {
        T rows[R];
        ptx::read_shared(a + ((pack * V + i) * Form::shape.rows + row) * sizeof(T), rows);
        EPIFUSE_UNROLL
        for (int r = 0; r < R; ++r) left[r][i] = rows[r];
      }
    } else {
      EPIFUSE_UNROLL
      for (int r = 0; r < R; ++r) ptx::read_shared(a + swizzled(row, pack) + r * swizzle_bytes, left[r]);
    }
  }

  /// The lanes of a quad supply different terms, in an order that keeps their reads in different banks.
  EPIFUSE_DEVICE void add_doubles(Sums& sums) const {
    EPIFUSE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int pack = lane_number() % 4 * 2 + half;
      T left[R][V];
      read_rows(pack, left);
      EPIFUSE_UNROLL
      for (int j = 0; j < Form::shape.columns / 8; ++j) {
        T right[V];
        ptx::read_shared(b + swizzled(lane_number() / 4, pack) + j * swizzle_bytes, right);
        T four[4] = {sums[0][4 * j], sums[0][4 * j + 1], sums[0][4 * j + 2], sums[0][4 * j + 3]};
        EPIFUSE_UNROLL
        for (int i = 0; i < V; ++i) {
          const T rows[] = {left[0][i], left[1][i]};
          ptx::multiply<T, T>(rows, right + i, four);
        }
        EPIFUSE_UNROLL
        for (int i = 0; i < 4; ++i) sums[0][4 * j + i] = four[i];
      }
    }
  }

  EPIFUSE_DEVICE void add_floats(Sums& sums) const {
    EPIFUSE_ROLLED
    for (int pack = 0; pack < 8 && pack * V < terms; ++pack) {
      T left[R][V];
      read_rows(pack, left);
      EPIFUSE_UNROLL
      for (int column = 0; column < Form::thread_columns; ++column) {
        T right[V];
        ptx::read_shared(b + swizzled(lane_number() % 4 * 2 + column % 2, pack) + column / 2 * swizzle_bytes,
                         right);
        EPIFUSE_UNROLL
        for (int i = 0; i < V; ++i) {
          EPIFUSE_UNROLL
          for (int r = 0; r < R; ++r) {
            T& sum = Form::sum_of(sums, r, column);
            sum = multiply_add(left[r][i], right[i], sum);
          }
        }
      }
    }
  }
};

}  // namespace epifuse::detail::hip

#endif
