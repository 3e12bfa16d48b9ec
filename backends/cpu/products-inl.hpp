// The loops of a matrix product, for callers compiled for the same instruction set.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_PRODUCTS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_PRODUCTS_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_PRODUCTS_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_PRODUCTS_INL_HPP
#endif

#include <epifuse/backends/cpu/loop-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {

/// A register tile leaves room for one line of vectors and a scalar, among 32 registers or 16.
inline constexpr int tile_lines = EPIFUSE_TUNED_TARGET ? 6 : 4;
inline constexpr int tile_vectors =
    EPIFUSE_TUNED_TARGET && (HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3) ? 4 : 2;

void multiply_block(const BlockProduct<float>& block);
void multiply_block(const BlockProduct<double>& block);

/// x86 multiplies two pairs of s16, and adds the products, in one instruction.
template <class Real>
inline constexpr bool has_pairs = EPIFUSE_TUNED_TARGET && HWY_ARCH_X86 && sizeof(Real) == 4;

void pair_terms(Extent extent, bool along, Lines<float> terms);

template <class Real>
inline constexpr auto pairing = [] {
  if constexpr (has_pairs<Real>) {
    return &pair_terms;
  } else {
    return nullptr;
  }
}();

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
