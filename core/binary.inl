// The binary ops, over a type V that is a scalar or a SIMD vector. Included in a namespace that defines
// `select(mask, a, b)` for V.

template <Op op, class V>
EPIFUSE_FUNCTION V combine(V v, V w) {
#if defined(__clang__)
#pragma clang fp contract(off)
#endif
  const V one(1);
  const V zero(0);
  if constexpr (op == Op::add) return v + w;
  if constexpr (op == Op::sub) return v - w;
  if constexpr (op == Op::mul) return v * w;
  if constexpr (op == Op::div) return v / w;
  // A comparison with NaN is false, so the inner select passes on a NaN in w, and the outer one a NaN in v.
  if constexpr (op == Op::min) return select(v == v, select(v < w, v, w), v);
  if constexpr (op == Op::max) return select(v == v, select(v > w, v, w), v);
  if constexpr (op == Op::ge) return select(v >= w, one, zero);
  if constexpr (op == Op::gt) return select(v > w, one, zero);
  if constexpr (op == Op::le) return select(v <= w, one, zero);
  if constexpr (op == Op::lt) return select(v < w, one, zero);
  if constexpr (op == Op::eq) return select(v == w, one, zero);
  if constexpr (op == Op::ne) return select(v == w, zero, one);
  if constexpr (op == Op::prelu) return select(v > zero, v, v * w);
}
