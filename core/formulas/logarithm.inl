// Logarithms, from ln(1 + f) = 2 atanh(s) with s = f / (2 + f).

// Since 2s = f - s f, the leading term is exact, and the rounding of s only touches a correction.
// Wide: -1/2 <= f <= 1. Otherwise 1 + f is within half an octave of 1.
template <bool Wide, class V>
EPIFUSE_FUNCTION V log1p(V f) {
  const V s = rough_divide(f, f + V(2));
  const V w = s * s;
  return fma(s, fma(w, Wide ? wide_atanh_polynomial(w) : narrow_atanh_polynomial(w), -f), f);
}

// ln(x) = exponent ln(2) + rest, with an integer exponent, for positive finite x.
template <class V>
struct SplitLogarithm {
  using Format = FormatOf<V>;
  using Bits = typename Format::Bits;

  EPIFUSE_FUNCTION explicit SplitLogarithm(V x)
      : any_unusual(may_hold(!(x >= V(Format::smallest_normal) && x < V(Format::infinity)))),
        exponent(0),
        rest(0) {
    const V integers = V(Format::first_without_fraction);
    V offset = V(Format::first_without_fraction + Format::exponent_bias);
    if (any_unusual) {
      const Mask<V> subnormal = x < V(Format::smallest_normal);
      x = select(subnormal, x * integers, x);
      offset = select(subnormal, offset + V(Format::mantissa_bits), offset);
    }
    // Moving sqrt(1/2) onto 1 makes the exponent field step at sqrt(2).
    constexpr Bits one = Bits{Format::exponent_bias} << Format::mantissa_bits;
    constexpr Bits root_half = static_cast<Bits>(is_single<V> ? 0x3F3504F3 : 0x3FE6A09E00000000);
    constexpr Bits mantissa_mask = (Bits{1} << Format::mantissa_bits) - 1;
    using Word = decltype(to_bits(x));
    const Word moved = to_bits(x) + Word(one - root_half);
    exponent = from_bits((moved >> Format::mantissa_bits) ^ to_bits(integers)) - offset;
    rest = log1p<false>(from_bits((moved & Word(mantissa_mask)) + Word(root_half)) - V(1));
  }

  bool any_unusual;  // x may be something other than a positive normal number
  V exponent;
  V rest;
};

template <class V>
EPIFUSE_FUNCTION V log(V x) {
  if constexpr (has_native_exp2<V>) {
    return select(x > V(0.5) && x < V(2), log1p<true>(x - V(1)), native_log2(x) * V(ln_2));
  } else {
    const SplitLogarithm<V> split(x);
    const V y = fma(split.exponent, V(ln_2), split.rest);
    if (!split.any_unusual) return y;
    const V infinity = V(FormatOf<V>::infinity);
    const V not_positive = select(x == V(0), -infinity, V(FormatOf<V>::nan));
    return select(x > V(0), select(x < infinity, y, x), not_positive);
  }
}
