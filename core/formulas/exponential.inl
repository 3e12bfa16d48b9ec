// Exponentials. A GPU has 2^z as one f32 instruction; otherwise e^x = 2^n e^r, with a polynomial in r.
//
// So that the change of base folds into a formula's own constants, the functions here take z = x * unit<V>.

template <class V>
inline constexpr double unit = has_native_exp2<V> ? log2_e : 1.0;

// The exponential of -negligible<V> vanishes when it is added to 1.
template <class V>
inline constexpr double negligible = (FormatOf<V>::mantissa_bits + 3) * ln_2 * unit<V>;

// Adding this to a number rounds it to an integer n, and leaves the biased exponent of 2^n in the low bits.
template <class V>
inline constexpr double counter_base = 1.5 * FormatOf<V>::first_without_fraction + FormatOf<V>::exponent_bias;

// 2^n from n + counter_base. One step beyond the normal range gives zero or infinity; more gives nonsense.
template <class V>
EPIFUSE_FUNCTION V power_of_two(V counter) {
  return from_bits(to_bits(counter) << FormatOf<V>::mantissa_bits);
}

// The integer n nearest to x / ln(2).
template <class V>
struct Octaves {
  EPIFUSE_FUNCTION explicit Octaves(V x, double base = counter_base<V>)
      : counter(fma(x, V(log2_e), V(base))), n(counter - V(base)) {}

  // x - n ln(2)
  EPIFUSE_FUNCTION V remainder(V x) const {
    if constexpr (has_fma && is_single<V>) {
      // ln(2) happens to round well in f32.
      return fma(n, V(-ln_2), x);
    } else {
      // The first part is short, so its product with n is exact.
      return fma(n, V(2.1219444005469058e-4), fma(n, V(-0.693359375), x));
    }
  }

  V counter;
  V n;
};

template <class V>
EPIFUSE_FUNCTION V exp_of_remainder(V r) {
  return fma(fma(exp_polynomial(r), r, V(1)), r, V(1));
}

// e^x 2^Shift by the polynomial, for an x that the caller has kept within power_of_two's range.
template <int Shift, class V>
EPIFUSE_FUNCTION V shifted_exp_in_range(V x) {
  const Octaves<V> octaves(x, counter_base<V> + Shift);
  return exp_of_remainder(octaves.remainder(x)) * power_of_two(octaves.counter);
}

// The exponential of z = a * b, times 2^Shift. It may flush below the normal range, and may overflow half an
// octave early.
template <int Shift, class V>
EPIFUSE_FUNCTION V shifted_exponential(V a, V b) {
  if constexpr (has_native_exp2<V>) {
    return native_exp2(Shift == 0 ? a * b : fma(a, b, V(Shift)));
  } else {
    constexpr int bias = FormatOf<V>::exponent_bias;
    return shifted_exp_in_range<Shift>(clamp(a * b, V((-bias - Shift) * ln_2), V((bias + 1 - Shift) * ln_2)));
  }
}

template <class V>
EPIFUSE_FUNCTION V exponential(V z) {
  return shifted_exponential<0>(z, V(1));
}

template <class V>
EPIFUSE_FUNCTION V exp(V x) {
  if constexpr (has_native_exp2<V>) {
    return native_exp2(x * V(log2_e));
  } else {
    constexpr int bias = FormatOf<V>::exponent_bias;
    const bool any_extreme = may_hold(abs(x) > V((bias - 2) * ln_2));
    if (any_extreme) x = clamp(x, V(-bias * ln_2), V((bias + 2) * ln_2));
    const Octaves<V> octaves(x);
    const V y = exp_of_remainder(octaves.remainder(x));
    if (!any_extreme) return y * power_of_two(octaves.counter);
    // In the last half octave 2^n overflows and the result does not.
    const Mask<V> positive = x > V(0);
    return select(positive, y + y, y) *
           power_of_two(select(positive, octaves.counter - V(1), octaves.counter));
  }
}

// e^x - 1 for x <= 0.
template <class V>
EPIFUSE_FUNCTION V expm1_of_negative(V x) {
  if constexpr (has_native_exp2<V>) {
    const V near_zero = fma(negative_exp_polynomial(x) * x, x, x);
    return select(x > V(-ln_2), near_zero, native_exp2(x * V(log2_e)) - V(1));
  } else {
    const V limited = at_least(x, V(-negligible<V>));
    const Octaves<V> octaves(limited);
    const V r = octaves.remainder(limited);
    const V scale = power_of_two(octaves.counter);
    return fma(scale, fma(exp_polynomial(r) * r, r, r), scale - V(1));
  }
}

// An exponential for a result that decays with it, such as x e^x, which is still normal when e^x is not.
//
// Where Direction * z nears the end of the range, `value` is moved back by a fixed number of octaves, and
// `restore` takes them off the result. A moved value is still too far from 1 to change a sum with it, or to
// be changed. In the other direction, z must stay in range or the result be discarded.
template <class V, int Direction, bool Native = has_native_exp2<V>>
struct TailExponential {
  static constexpr int last_octave = FormatOf<V>::exponent_bias - 2;
  static constexpr int shift = is_single<V> ? 100 : 966;
  static constexpr double scale = is_single<V> ? 0x1p-100 : 0x1p-966;

  EPIFUSE_FUNCTION explicit TailExponential(V argument)
      : z(argument), any_moved(may_hold(is_beyond(last_octave))), value(argument) {
    if constexpr (Native) {
      value = native_exp2(moved_back(z));
    } else {
      value = by_polynomial(Octaves<V>(z).remainder(z));
    }
  }

  // For z = lead + small, without the rounding of that sum.
  EPIFUSE_FUNCTION TailExponential(V lead, V small)
      : z(lead + small),
        any_moved(may_hold(is_beyond(last_octave))),
        value(by_polynomial(Octaves<V>(z).remainder(lead) + small)) {}

  // Further out the result is 0, whatever infinities the formula met on its way.
  EPIFUSE_FUNCTION V restore(V result) const {
    if (!any_moved) return result;
    return select(is_beyond(last_octave + shift), V(0),
                  select(is_beyond(last_octave), result * V(scale), result));
  }

  EPIFUSE_FUNCTION Mask<V> is_beyond(int octaves) const {
    const V bound = V(Direction * octaves * (Native ? 1 : ln_2));
    return Direction > 0 ? z > bound : z < bound;
  }

  EPIFUSE_FUNCTION V by_polynomial(V remainder) const {
    static_assert(!Native);
    return exp_of_remainder(remainder) * power_of_two(moved_back(Octaves<V>(z).counter));
  }

  EPIFUSE_FUNCTION V moved_back(V octaves) const {
    if (!any_moved) return octaves;
    return select(is_beyond(last_octave), octaves - V(Direction * shift), octaves);
  }

  V z;
  bool any_moved;
  V value;
};

template <class V>
using Decay = TailExponential<V, -1>;

// Takes x itself and is good to 1 ULP. Derivatives with a flat minimum have no room for the native 2 ULP.
template <class V>
using PreciseDecay = TailExponential<V, -1, false>;

template <class V>
using Growth = TailExponential<V, 1>;

// Forms z for e^(alpha x) with one rounding, which is all that the bound has room for.
template <class V>
struct Rate {
  using Real = Lane<V>;

  // Both parts of alpha / ln(2) have alpha's sign, so an infinite x stays infinite.
  EPIFUSE_FUNCTION explicit Rate(Real rate)
      : alpha(rate),
        high(V(rate) * V(1.4375)),
        low(fma(V(rate), V(log2_e - 1.4375), cancelling_fma(V(rate), V(1.4375), -high))) {}

  EPIFUSE_FUNCTION V times(V x) const {
    if constexpr (has_native_exp2<V>) {
      return fma(x, high, x * low);
    } else {
      return x * V(alpha);
    }
  }

  Real alpha;
  V high;
  V low;
};
