// A tile (shared_factor.hpp) of plain multiply-adds: for true f32 on NVIDIA, and wherever there are no matrix
// cores. A lane holds four rows by a few columns, and takes four terms at a time, so that it reads either
// orientation of a factor in wide accesses.
#pragma once

#include <epifuse/backends/hip/product/shared_factor.hpp>
#include <epifuse/core/statistics.hpp>

namespace epifuse::detail::hip {

template <class A, class B>
class ScalarTile {
 public:
  using Sum = Accumulator<A, B>;

  EPIFUSE_DEVICE void multiply(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
    visit_orientation(a, [&](auto a_major) {
      visit_orientation(b, [&](auto b_major) {
        multiply_as<decltype(a_major)::value, decltype(b_major)::value>(a, b, depth);
      });
    });
  }

  template <class Visit>
  EPIFUSE_DEVICE void for_each(const BlockLayout& layout, const Visit& visit) const {
    if (layout.b.k_major) {
      visit_runs<1>(layout, visit);
    } else {
      visit_runs<Columns::run>(layout, visit);
    }
  }

 private:
  /// One side of the tile, which `Groups` of lanes share.
  template <int Extent, int Groups>
  struct Side {
    static constexpr int count = Extent / Groups;
    static constexpr int run = count < 4 ? count : 4;

    /// Where a lane's row i is. Lanes that read together must find their data in different banks.
    static EPIFUSE_DEVICE int place(bool k_major, int group, int i) {
      return k_major ? group + Groups * i : (i / run * Groups + group) * run + i % run;
    }

    template <bool KMajor, class T>
    static EPIFUSE_DEVICE void load(const SharedFactor<T>& factor, int group, int k,
                                    Sum (&values)[count][4]) {
      const SharedFactor<T> known{factor.first, factor.pitch, KMajor};
      constexpr int width = KMajor ? 4 : run;
      EPIFUSE_UNROLL
      for (int i = 0; i < count; i += KMajor ? 1 : run) {
        EPIFUSE_UNROLL
        for (int term = 0; term < (KMajor ? 1 : 4); ++term) {
          const auto read = known.template at<Neighbours<T, width>>(place(KMajor, group, i), k + term);
          EPIFUSE_UNROLL
          for (int e = 0; e < width; ++e)
            // NOLINTNEXTLINE(bugprone-signed-char-misuse): an s8 factor is a number.
            values[KMajor ? i : i + e][KMajor ? e : term] = static_cast<Sum>(read.values[e]);
        }
      }
    }
  };

  static constexpr int row_groups = wave_rows(sizeof(Sum)) / 4;
  static constexpr int column_groups = wave_size() / row_groups;
  using Rows = Side<wave_rows(sizeof(Sum)), row_groups>;
  using Columns = Side<wave_columns, column_groups>;

  /// With bits 1 and 2 swapped, lanes 0 and 1 read the same rows and lanes 0 and 2 the same columns. Shared
  /// memory serves such pairs at once.
  static EPIFUSE_DEVICE int woven_lane() {
    const int lane = lane_number();
    return (lane & ~6) | (lane & 2) << 1 | (lane & 4) >> 1;
  }

  template <bool AMajor, bool BMajor>
  EPIFUSE_DEVICE void multiply_as(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
    EPIFUSE_ROLLED
    for (int k = 0; k < depth; k += 4) {
      Sum left[Rows::count][4];
      Sum right[Columns::count][4];
      Rows::template load<AMajor>(a, woven_lane() / column_groups, k, left);
      Columns::template load<BMajor>(b, woven_lane() % column_groups, k, right);
      EPIFUSE_UNROLL
      for (int term = 0; term < 4; ++term) {
        EPIFUSE_UNROLL
        for (int i = 0; i < Rows::count; ++i) {
          EPIFUSE_UNROLL
          for (int j = 0; j < Columns::count; ++j) add_product(left[i][term], right[j][term], sums_[i][j]);
        }
      }
    }
  }

  static EPIFUSE_DEVICE void add_product(Sum a, Sum b, Sum& sum) {
    if constexpr (std::is_integral_v<Sum>) {
      sum += a * b;
    } else {
      sum = multiply_add(a, b, sum);
    }
  }

  template <int Run, class Visit>
  EPIFUSE_DEVICE void visit_runs(const BlockLayout& layout, const Visit& visit) const {
    EPIFUSE_UNROLL
    for (int i = 0; i < Rows::count; ++i) {
      EPIFUSE_UNROLL
      for (int j = 0; j < Columns::count; j += Run) {
        Sum values[Run];
        EPIFUSE_UNROLL
        for (int e = 0; e < Run; ++e) values[e] = sums_[i][j + e];
        visit(Rows::place(layout.a.k_major, woven_lane() / column_groups, i),
              Columns::place(Run == 1, woven_lane() % column_groups, j), values);
      }
    }
  }

  Sum sums_[Rows::count][Columns::count] = {};
};

}  // namespace epifuse::detail::hip
