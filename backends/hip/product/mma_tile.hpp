// A tile (shared_factor.hpp) on NVIDIA's matrix cores, as blocks of 16 x 8. Lane 4 g + t holds columns 2 t
// and 2 t + 1 of each block's rows g and g + 8.
#pragma once

#include <epifuse/backends/hip/product/ptx.hpp>
#include <epifuse/backends/hip/product/shared_factor.hpp>

#if defined(EPIFUSE_HAS_MMA)

namespace epifuse::detail::hip {

/// Factors of type float are rounded to TF32.
template <class A, class B>
class MmaTile {
 public:
  using Sum = Accumulator<A, B>;

  EPIFUSE_DEVICE void multiply(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
    if constexpr (sizeof(A) > 2) {
      multiply_as<true, true>(a, b, depth);
    } else {
      visit_orientation(a, [&](auto a_major) {
        visit_orientation(b, [&](auto b_major) {
          multiply_as<decltype(a_major)::value, decltype(b_major)::value>(a, b, depth);
        });
      });
    }
  }

  template <class Visit>
  EPIFUSE_DEVICE void for_each(const BlockLayout& /*layout*/, const Visit& visit) const {
    EPIFUSE_UNROLL
    for (int i = 0; i < 2 * high; ++i) {
      EPIFUSE_UNROLL
      for (int j = 0; j < wide; ++j) {
        const Sum pair[2] = {sums_[i / 2][j][i % 2 * 2], sums_[i / 2][j][i % 2 * 2 + 1]};
        visit(8 * i + lane_number() / 4, 8 * j + lane_number() % 4 * 2, pair);
      }
    }
  }

 private:
  static constexpr int high = wave_rows(sizeof(Sum)) / 16;
  static constexpr int wide = wave_columns / 8;
  static constexpr int step = step_bytes / sizeof(A);
  using Word = std::conditional_t<sizeof(A) == 8, double, std::uint32_t>;
  static constexpr int words = 16 / sizeof(Word);

  /// A lane's share of 16 rows and one step. Its four quarters go down the rows first for a, and along k
  /// first for b, whose halves are then two operands.
  template <bool IsA, bool KMajor, class T>
  static EPIFUSE_DEVICE void load(const SharedFactor<T>& factor, int row, int k, Word (&fragment)[words]) {
    const int lane = lane_number();
    const auto rows_down = [](int quarter) { return (IsA ? quarter % 2 : quarter / 2) * 8; };
    const auto terms_on = [](int quarter) { return (IsA ? quarter / 2 : quarter % 2) * step / 2; };
    if constexpr (sizeof(T) == 8) {
      fragment[0] = factor.at(row + lane / 4, k + lane % 4);
      fragment[1] = factor.at(row + lane / 4 + 8, k + lane % 4);
    } else if constexpr (sizeof(T) == 4) {
      EPIFUSE_UNROLL
      for (int q = 0; q < 4; ++q)
        fragment[q] =
            ptx::round_to_tf32(factor.at(row + rows_down(q) + lane / 4, k + terms_on(q) + lane % 4));
    } else {
      const SharedFactor<T> known{factor.first, factor.pitch, KMajor};
      ptx::load_matrices<!KMajor>(&known.at(row + rows_down(lane / 8) + (KMajor ? lane % 8 : 0),
                                            k + terms_on(lane / 8) + (KMajor ? 0 : lane % 8)),
                                  fragment);
    }
  }

  template <bool AMajor, bool BMajor>
  EPIFUSE_DEVICE void multiply_as(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
#pragma unroll 2
    for (int k = 0; k < depth; k += step) {
      Word left[high][words];
      Word right[wide / 2][words];
      EPIFUSE_UNROLL
      for (int i = 0; i < high; ++i) load<true, AMajor>(a, 16 * i, k, left[i]);
      EPIFUSE_UNROLL
      for (int j = 0; j < wide / 2; ++j) load<false, BMajor>(b, 16 * j, k, right[j]);
      EPIFUSE_UNROLL
      for (int j = 0; j < wide; ++j) {
        EPIFUSE_UNROLL
        for (int i = 0; i < high; ++i)
          ptx::multiply<A, B>(left[i], right[j / 2] + j % 2 * words / 2, sums_[i][j]);
      }
    }
  }

  Sum sums_[high][wide][4] = {};
};

}  // namespace epifuse::detail::hip

#endif
