// A tile (shared_factor.hpp) on the matrix cores of AMD's CDNA 2 and 3, as blocks of 16 x 16. Lane 16 q + r
// supplies quarter q of a step's terms for row r of each factor, and holds four results of column r.
#pragma once

#include <epifuse/backends/hip/product/shared_factor.hpp>

#if defined(__HIP_DEVICE_COMPILE__) && (defined(__gfx90a__) || defined(__gfx942__))
#define EPIFUSE_HAS_MFMA 1

namespace epifuse::detail::hip {

/// The factors for which this tile is used.
template <class A>
inline constexpr bool mfma_takes = sizeof(A) > 1;

/// CDNA 2's instructions for 16-bit factors treat subnormals as zero, and in f16 that is all below 6.1e-5.
/// Its instruction for f32 keeps them.
#if defined(__gfx90a__)
inline constexpr bool mfma_widens = true;
#else
inline constexpr bool mfma_widens = false;
#endif

template <class A, class B>
class MfmaTile {
 public:
  using Sum = Accumulator<A, B>;

  EPIFUSE_DEVICE void multiply(const SharedFactor<A>& a, const SharedFactor<B>& b, int depth) {
    EPIFUSE_ROLLED
    for (int k = 0; k < depth; k += 4 * terms) {
      Operand left[high];
      Operand right[wide];
      load(a, k, left);
      load(b, k, right);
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
  using Operand = Neighbours<A, terms>;
  template <class T>
  using Four = T __attribute__((ext_vector_type(4)));
  using Sums = Four<Sum>;

  template <int Blocks>
  static EPIFUSE_DEVICE void load(const SharedFactor<A>& factor, int first_k, Operand (&operands)[Blocks]) {
    const int row = lane_number() % 16;
    const int k = first_k + lane_number() / 16 * terms;
    if (terms == 1 || factor.k_major) {
      EPIFUSE_UNROLL
      for (int i = 0; i < Blocks; ++i) operands[i] = factor.template at<Operand>(16 * i + row, k);
    } else {
      EPIFUSE_UNROLL
      for (int i = 0; i < Blocks; ++i) {
        EPIFUSE_UNROLL
        for (int t = 0; t < terms; ++t) operands[i].values[t] = factor.at(16 * i + row, k + t);
      }
    }
  }

  static EPIFUSE_DEVICE Sums multiply_block(Operand a, Operand b, Sums c) {
    if constexpr (sizeof(A) == 8) {
      return __builtin_amdgcn_mfma_f64_16x16x4f64(a.values[0], b.values[0], c, 0, 0, 0);
    } else if constexpr (sizeof(A) == 4 || mfma_widens) {
      EPIFUSE_UNROLL
      for (int t = 0; t < terms; ++t) {
        c = __builtin_amdgcn_mfma_f32_16x16x4f32(static_cast<float>(a.values[t]),
                                                 static_cast<float>(b.values[t]), c, 0, 0, 0);
      }
      return c;
    } else if constexpr (std::is_same_v<A, Half>) {
      using Halves = Four<_Float16>;
      return __builtin_amdgcn_mfma_f32_16x16x16f16(bit_cast<Halves>(a), bit_cast<Halves>(b), c, 0, 0, 0);
    } else {
      using Shorts = Four<short>;
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bit_cast<Shorts>(a), bit_cast<Shorts>(b), c, 0, 0, 0);
    }
  }

  Sums sums_[high][wide] = {};
};

}  // namespace epifuse::detail::hip

#endif
