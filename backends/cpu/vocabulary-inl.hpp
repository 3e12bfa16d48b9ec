// The vocabulary of the formulas over SIMD vectors, and the formulas in it. core/formulas/all.inl says what
// each word means. Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_VOCABULARY_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_VOCABULARY_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_VOCABULARY_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_VOCABULARY_INL_HPP
#endif

#include <epifuse/backends/cpu/targets.hpp>

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/config.hpp>
#include <epifuse/core/float_format.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::simd {

namespace hn = hwy::HWY_NAMESPACE;

// A formula is one long chain of dependent instructions, longer than the processor looks ahead. So a Vector
// is several registers, whose chains interleave.
inline constexpr int parts = EPIFUSE_TUNED_TARGET ? 4 : 1;

// Declares `result`, fills each of its registers with an expression in the index i, and returns it.
#define EPIFUSE_RETURN_PARTS(Result, ...)                                               \
  Result result;                                                                        \
  _Pragma("GCC unroll 4") for (int i = 0; i < parts; ++i) result.part[i] = __VA_ARGS__; \
  return result

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T>
struct Vector {
  using Element = T;
  static constexpr std::size_t part_size = hn::MaxLanes(Tag<T>());
  static constexpr std::size_t size = parts * part_size;

  HWY_INLINE Vector() {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  HWY_INLINE explicit Vector(Number number) {
    _Pragma("GCC unroll 4") for (int i = 0; i < parts; ++i) part[i] =
        hn::Set(Tag<T>(), static_cast<T>(number));
  }

  hn::Vec<Tag<T>> part[parts];
};

template <class T>
struct VectorMask {
  HWY_INLINE VectorMask() {}

  hn::Mask<Tag<T>> part[parts];
};

template <class V>
using Lane = typename V::Element;

template <class V>
using Mask = VectorMask<Lane<V>>;

template <class V>
inline constexpr bool has_native_exp2 = false;

inline constexpr bool has_fma =
    HWY_ARCH_X86 ? HWY_TARGET <= HWY_AVX2 : HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128;

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::LoadU(Tag<T>(), from + i * Vector<T>::part_size));
}

template <class T>
HWY_INLINE void store(const Vector<T>& x, T* to) {
  _Pragma("GCC unroll 4") for (int i = 0; i < parts; ++i)
      hn::StoreU(x.part[i], Tag<T>(), to + i * Vector<T>::part_size);
}

/// Stores past the caches, to an address that is aligned to a register.
template <class T>
HWY_INLINE void stream(const Vector<T>& x, T* to) {
  _Pragma("GCC unroll 4") for (int i = 0; i < parts; ++i)
      hn::Stream(x.part[i], Tag<T>(), to + i * Vector<T>::part_size);
}

#define EPIFUSE_UNARY(Type, name, Operation)                 \
  template <class T>                                         \
  HWY_INLINE Type<T> name(const Type<T>& a) {                \
    EPIFUSE_RETURN_PARTS(Type<T>, hn::Operation(a.part[i])); \
  }
#define EPIFUSE_BINARY(Result, Type, name, Operation)                     \
  template <class T>                                                      \
  HWY_INLINE Result<T> name(const Type<T>& a, const Type<T>& b) {         \
    EPIFUSE_RETURN_PARTS(Result<T>, hn::Operation(a.part[i], b.part[i])); \
  }
EPIFUSE_UNARY(Vector, operator-, Neg)
EPIFUSE_UNARY(Vector, abs, Abs)
EPIFUSE_UNARY(Vector, sqrt, Sqrt)
EPIFUSE_UNARY(VectorMask, operator!, Not)
EPIFUSE_BINARY(Vector, Vector, operator+, Add)
EPIFUSE_BINARY(Vector, Vector, operator-, Sub)
EPIFUSE_BINARY(Vector, Vector, operator*, Mul)
EPIFUSE_BINARY(Vector, Vector, operator/, Div)
EPIFUSE_BINARY(Vector, Vector, operator&, And)
EPIFUSE_BINARY(Vector, Vector, operator^, Xor)
EPIFUSE_BINARY(Vector, Vector, copysign, CopySign)
EPIFUSE_BINARY(VectorMask, Vector, operator==, Eq)
EPIFUSE_BINARY(VectorMask, Vector, operator<, Lt)
EPIFUSE_BINARY(VectorMask, Vector, operator<=, Le)
EPIFUSE_BINARY(VectorMask, Vector, operator>, Gt)
EPIFUSE_BINARY(VectorMask, Vector, operator>=, Ge)
EPIFUSE_BINARY(VectorMask, VectorMask, operator&&, And)

template <class T>
HWY_INLINE Vector<T> operator<<(const Vector<T>& a, int bits) {
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::ShiftLeftSame(a.part[i], bits));
}

template <class T>
HWY_INLINE Vector<T> operator>>(const Vector<T>& a, int bits) {
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::ShiftRightSame(a.part[i], bits));
}

template <class T>
HWY_INLINE Vector<hwy::MakeUnsigned<T>> to_bits(const Vector<T>& a) {
  EPIFUSE_RETURN_PARTS(Vector<hwy::MakeUnsigned<T>>, hn::BitCast(Tag<hwy::MakeUnsigned<T>>(), a.part[i]));
}

template <class T>
HWY_INLINE Vector<hwy::MakeFloat<T>> from_bits(const Vector<T>& a) {
  EPIFUSE_RETURN_PARTS(Vector<hwy::MakeFloat<T>>, hn::BitCast(Tag<hwy::MakeFloat<T>>(), a.part[i]));
}

template <class T>
HWY_INLINE Vector<T> select(const VectorMask<T>& mask, const Vector<T>& yes, const Vector<T>& no) {
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::IfThenElse(mask.part[i], yes.part[i], no.part[i]));
}

template <class T>
HWY_INLINE bool may_hold(const VectorMask<T>& mask) {
  auto merged = mask.part[0];
  _Pragma("GCC unroll 4") for (int i = 1; i < parts; ++i) merged = hn::Or(merged, mask.part[i]);
  return HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), merged));
}

template <class T>
HWY_INLINE Vector<T> fma(const Vector<T>& a, const Vector<T>& b, const Vector<T>& c) {
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::MulAdd(a.part[i], b.part[i], c.part[i]));
}

template <class T>
HWY_INLINE Vector<T> cancelling_fma(const Vector<T>& a, const Vector<T>& b, const Vector<T>& c) {
  if constexpr (has_fma || sizeof(T) == 8) {
    return fma(a, b, c);
  } else {
    T lanes[3][Vector<T>::size];
    store(a, lanes[0]);
    store(b, lanes[1]);
    store(c, lanes[2]);
    for (std::size_t i = 0; i < Vector<T>::size; ++i) {
      lanes[0][i] = static_cast<T>(double{lanes[0][i]} * lanes[1][i] + lanes[2][i]);
    }
    return load(lanes[0]);
  }
}

// On x86, the minimum and maximum instructions return their second operand when either is NaN.
inline constexpr bool is_x86_simd = HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128;

template <class T>
HWY_INLINE Vector<T> at_most(const Vector<T>& x, const Vector<T>& limit) {
  if constexpr (!is_x86_simd) return select(limit < x, limit, x);
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::Min(limit.part[i], x.part[i]));
}

template <class T>
HWY_INLINE Vector<T> at_least(const Vector<T>& x, const Vector<T>& limit) {
  if constexpr (!is_x86_simd) return select(limit > x, limit, x);
  EPIFUSE_RETURN_PARTS(Vector<T>, hn::Max(limit.part[i], x.part[i]));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
// Highway's emulation adds 1/2 and truncates, which is wrong where that sum rounds.
template <class T>
HWY_INLINE Vector<T> round(const Vector<T>& x) {
  const Vector<T> integers(FloatFormat<T>::first_without_fraction);
  return select(abs(x) < integers, copysign((abs(x) + integers) - integers, x), x);
}
#else
EPIFUSE_UNARY(Vector, round, Round)
#endif

#undef EPIFUSE_UNARY
#undef EPIFUSE_BINARY
#undef EPIFUSE_RETURN_PARTS

// A call would pass its Vectors through memory, and compilers judge the formulas too large to inline.
#pragma push_macro("EPIFUSE_FUNCTION")
#undef EPIFUSE_FUNCTION
#define EPIFUSE_FUNCTION HWY_INLINE

#include <epifuse/core/formulas/exact_division.inl>

#include <epifuse/core/formulas/all.inl>

#pragma pop_macro("EPIFUSE_FUNCTION")

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::simd
HWY_AFTER_NAMESPACE();

#endif
