// The element-wise kernels other than the activations and the norms.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_ARITHMETIC_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_ARITHMETIC_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_ARITHMETIC_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_ARITHMETIC_INL_HPP
#endif

#include <epifuse/backends/cpu/loop-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

/// A vector with the operators that `combine` is written in.
template <class Real>
struct Value {
  Vector<Real> vector;

  HWY_INLINE explicit Value(int number) : vector(splat(static_cast<Real>(number))) {}
  HWY_INLINE explicit Value(Vector<Real> given) : vector(given) {}

  HWY_INLINE Value operator+(Value other) const { return Value(hn::Add(vector, other.vector)); }
  HWY_INLINE Value operator-(Value other) const { return Value(hn::Sub(vector, other.vector)); }
  HWY_INLINE Value operator*(Value other) const { return Value(hn::Mul(vector, other.vector)); }
  HWY_INLINE Value operator/(Value other) const { return Value(hn::Div(vector, other.vector)); }
  HWY_INLINE auto operator==(Value other) const { return hn::Eq(vector, other.vector); }
  HWY_INLINE auto operator<(Value other) const { return hn::Lt(vector, other.vector); }
  HWY_INLINE auto operator<=(Value other) const { return hn::Le(vector, other.vector); }
  HWY_INLINE auto operator>(Value other) const { return hn::Gt(vector, other.vector); }
  HWY_INLINE auto operator>=(Value other) const { return hn::Ge(vector, other.vector); }
};

template <class Real>
HWY_INLINE Value<Real> select(hn::Mask<Tag<Real>> mask, Value<Real> yes, Value<Real> no) {
  return Value<Real>(hn::IfThenElse(mask, yes.vector, no.vector));
}

#include <epifuse/core/binary.inl>

template <Op op, class Real>
HWY_INLINE void combine_as(Extent extent, const Block<Real>& v, const Block<Real>& w, Lines<Real> out) {
  with_reader(w, [&](auto right) EPIFUSE_SIMD_LAMBDA {
    map(
        extent, out,
        [](auto a, auto b) EPIFUSE_SIMD_LAMBDA { return combine<op>(Value<Real>(a), Value<Real>(b)).vector; },
        VectorReader<Real>(v), right);
  });
}

template <class Real>
void combine_blocks(Op op, Extent extent, const Block<Real>& v, const Block<Real>& w, Lines<Real> out) {
  switch (op) {
#define EPIFUSE_ROW(name) \
  case Op::name: return combine_as<Op::name>(extent, v, w, out);
    EPIFUSE_BINARY_OPS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
    default: return;
  }
}

template <class Real>
void multiply_add_blocks(Extent extent, const Block<Real>& v, const Block<Real>& w, const Block<Real>& addend,
                         Lines<Real> out) {
  const auto fused = [](auto a, auto b, auto c) EPIFUSE_SIMD_LAMBDA { return hn::MulAdd(a, b, c); };
  with_reader(w, [&](auto factors) EPIFUSE_SIMD_LAMBDA {
    with_reader(addend, [&](auto terms) EPIFUSE_SIMD_LAMBDA {
      map(extent, out, fused, VectorReader<Real>(v), factors, terms);
    });
  });
}

template <class Real>
void add_scaled(Extent extent, const Block<Real>& v, const Block<Real>& w, Real scale, Real zero_point,
                Lines<Real> out) {
  const auto sum = [=](auto value, auto old) EPIFUSE_SIMD_LAMBDA {
    return hn::MulAdd(splat(scale), hn::Sub(old, splat(zero_point)), value);
  };
  with_reader(w, [&](auto olds) EPIFUSE_SIMD_LAMBDA { map(extent, out, sum, VectorReader<Real>(v), olds); });
}

template <class Real>
void select_blocks(Extent extent, const Block<Real>& v, const Block<Real>& w, const Block<Real>& keep,
                   Lines<Real> out) {
  const auto choose = [](auto value, auto other, auto flag) EPIFUSE_SIMD_LAMBDA {
    return hn::IfThenElse(hn::Eq(flag, splat(Real{0})), other, value);
  };
  with_reader(w, [&](auto others) EPIFUSE_SIMD_LAMBDA {
    map(extent, out, choose, VectorReader<Real>(v), others, VectorReader<Real>(keep));
  });
}

template <class Real>
void apply_mask(Extent extent, const Block<Real>& v, const Block<Real>& w, Real scale, Real dropped,
                Lines<Real> out) {
  const auto drop = [=](auto value, auto flag) EPIFUSE_SIMD_LAMBDA {
    return hn::IfThenElse(hn::Eq(flag, splat(Real{0})), splat(dropped), hn::Mul(value, splat(scale)));
  };
  with_reader(w,
              [&](auto flags) EPIFUSE_SIMD_LAMBDA { map(extent, out, drop, VectorReader<Real>(v), flags); });
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
