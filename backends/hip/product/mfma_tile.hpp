// A tile (shared_factor.hpp) on the matrix cores of AMD's CDNA 2 and 3, as blocks of 16 x 16. Lane 16 q + r
// supplies quarter q of a step's terms for row r of each factor, and holds four results of column r.
#pragma once

#include <epifuse/backends/hip/product/shared_factor.hpp>

#if defined(__HIP_DEVICE_COMPILE__) && (defined(__gfx90a__) || defined(__gfx942__))
#define EPIFUSE_HAS_MFMA 1

namespace epifuse::detail::hip {

/// The factors for which this tile is used: only those whose machine code has been seen to give right
/// results.
template <class A>
inline constexpr bool mfma_takes = false;

template <class A, class B>
class MfmaTile {
 public:
  using Sum = Accumulator<A, B>;

  EPIFUSE_DEVICE void multiply(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
    for (int k = 0; k < depth; k += 4 * terms) {
      Operand left[high];
      Operand right[wide];
      EPIFUSE_UNROLL
      for (int i = 0; i < high; ++i) left[i] = load(a, 16 * i, k);
      EPIFUSE_UNROLL
      for (int j = 0; j < wide; ++j) right[j] = load(b, 16 * j, k);
      EPIFUSE_UNROLL
      for (int i = 0; i < high; ++i) {
        EPIFUSE_UNROLL
        for (int j = 0; j < wide; ++j) sums_[i][j] = multiply_block(left[i], right[j], sums_[i][j]);
      }
    }
  }

  template <class Visit>
  EPIFUSE_DEVICE void for_each(const BlockLayout& /*layout*/, const Visit& visit) const {
    const int quarter = lane_number() / 16;
    EPIFUSE_UNROLL
    for (int i = 0; i < 4 * high; ++i) {
      const int row = i / 4 * 16 + (sizeof(Sum) == 8 ? quarter + i % 4 * 4 : 4 * quarter + i % 4);
      EPIFUSE_UNROLL
      for (int j = 0; j < wide; ++j) {
        const Sum value[1] = {sums_[i / 4][j][i % 4]};
        visit(row, 16 * j + lane_number() % 16, value);
      }
    }
  }

 private:
  static constexpr int high = wave_rows(sizeof(Sum)) / 16;
  static constexpr int wide = wave_columns / 16;
  /// That a lane supplies.
  static constexpr int terms = sizeof(A) == 2 ? 4 : 1;
  using Shorts = short __attribute__((ext_vector_type(4)));
  using Halves = _Float16 __attribute__((ext_vector_type(4)));
  using Sums = Sum __attribute__((ext_vector_type(4)));
  using Operand = std::conditional_t<sizeof(A) == 2, Shorts, A>;

  static EPIFUSE_DEVICE Operand load(const SharedFactor<A>& factor, int first_row, int first_k) {
    const int row = first_row + lane_number() % 16;
    const int k = first_k + lane_number() / 16 * terms;
    if constexpr (terms > 1) {
      if (!factor.k_major) {
        Shorts values;
        EPIFUSE_UNROLL
        for (int i = 0; i < terms; ++i) values[i] = factor.template at<short>(row, k + i);
        return values;
      }
    }
    return factor.template at<Operand>(row, k);
  }

  static EPIFUSE_DEVICE Sums multiply_block(Operand a, Operand b, Sums c) {
    if constexpr (std::is_same_v<A, Half>) {
      return __builtin_amdgcn_mfma_f32_16x16x16f16(bit_cast<Halves>(a), bit_cast<Halves>(b), c, 0, 0, 0);
    } else if constexpr (std::is_same_v<A, BFloat16>) {
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
    } else if constexpr (std::is_same_v<A, float>) {
      return __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0);
    } else {
      return __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, 0, 0, 0);
    }
  }

  Sums sums_[high][wide] = {};
};

}  // namespace epifuse::detail::hip

#endif
