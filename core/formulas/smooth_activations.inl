// The activations that are made of exponentials and logarithms.

// 1 / (1 + e^-x), from z = -x * unit.
template <class V>
EPIFUSE_FUNCTION V logistic_of_negated(V z) {
  return divide_by_one_plus(V(1), exponential(z));
}

// numerator / (1 + e)^2, for e = decay.value. With a numerator of e this is the slope of the logistic
// function.
template <class V, class Exponential>
EPIFUSE_FUNCTION V over_squared_sum(V numerator, const Exponential& decay) {
  return decay.restore(divide(numerator, fma(decay.value, decay.value + V(2), V(1))));
}

// The GeLUs and swish are x / 2 plus an even function, so their derivatives at x and -x add up to 1. They
// compute only the side that decays.
template <class V>
EPIFUSE_FUNCTION V reflected(V x, V decaying_side) {
  return select(x > V(0), V(1) - decaying_side, decaying_side);
}

template <class V>
struct Definition<Algorithm::exp, V> {
  EPIFUSE_FUNCTION V value(V x) const { return exp(x); }
  EPIFUSE_FUNCTION V derivative(V x) const { return exp(x); }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return y; }
};

template <class V>
struct Definition<Algorithm::log, V> {
  EPIFUSE_FUNCTION V value(V x) const { return log(x); }
  EPIFUSE_FUNCTION V derivative(V x) const { return full_divide(V(1), x); }
};

template <class V>
struct Definition<Algorithm::elu, V> {
  EPIFUSE_FUNCTION explicit Definition(Lane<V> alpha) : scale(alpha) {}

  EPIFUSE_FUNCTION V value(V x) const { return select(x > V(0), x, scale * expm1_of_negative(x)); }
  EPIFUSE_FUNCTION V derivative(V x) const {
    const Decay<V> decay(x * V(unit<V>));
    return select(x > V(0), V(1), decay.restore(scale * decay.value));
  }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return select(y > V(0), V(1), y + scale); }

  V scale;
};

template <class V>
struct Definition<Algorithm::tanh, V> {
  EPIFUSE_FUNCTION V value(V x) const {
    const V t = expm1_of_negative(abs(x) * V(-2));
    return copysign(rough_divide(t, t + V(2)), x);
  }
  EPIFUSE_FUNCTION V derivative(V x) const {
    const Decay<V> decay(abs(x) * V(-2 * unit<V>));
    return over_squared_sum(decay.value * V(4), decay);
  }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return (V(1) - y) * (V(1) + y); }
};

template <class V>
struct Definition<Algorithm::logistic, V> {
  EPIFUSE_FUNCTION V value(V x) const { return logistic_of_negated(x * V(-unit<V>)); }
  EPIFUSE_FUNCTION V derivative(V x) const {
    const Decay<V> decay(abs(x) * V(-unit<V>));
    return over_squared_sum(decay.value, decay);
  }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return y * (V(1) - y); }
};

template <class V>
struct Definition<Algorithm::soft_relu, V> {
  EPIFUSE_FUNCTION explicit Definition(Lane<V> alpha)
      : negated(-alpha), inverse(full_divide(V(1), V(alpha))) {}

  // ln(1 + e^u) = max(u, 0) + ln(1 + e^-|u|)
  EPIFUSE_FUNCTION V value(V x) const {
    const V z = negated.times(x);
    const Decay<V> decay(-abs(z));
    const V excess = decay.restore(log1p<true>(decay.value) * inverse);
    return select(z < V(0), x + excess, excess);
  }
  EPIFUSE_FUNCTION V derivative(V x) const { return logistic_of_negated(negated.times(x)); }

  Rate<V> negated;
  V inverse;
};

template <class V>
struct Definition<Algorithm::swish, V> {
  EPIFUSE_FUNCTION explicit Definition(Lane<V> alpha) : negated(-alpha) {}

  // An alpha of 0 stands apart only because its product with an infinite x is NaN.
  EPIFUSE_FUNCTION V value(V x) const {
    const Growth<V> growth(at_least(negated.times(x), V(-negligible<V>)));
    const V y = growth.restore(divide_by_one_plus(x, growth.value));
    return negated.alpha == 0 ? x * V(0.5) : y;
  }
  // With z = -|alpha x| and e = e^z, the side that decays is e (1 + z + e) / (1 + e)^2.
  EPIFUSE_FUNCTION V derivative(V x) const {
    const V u = x * V(-negated.alpha);
    const PreciseDecay<V> decay(-abs(u));
    const V e = decay.value;
    const V y = reflected(u, over_squared_sum(fma(e, V(1) + decay.z, e * e), decay));
    return negated.alpha == 0 ? keep_nan(x, V(0.5)) : y;
  }

  Rate<V> negated;
};

// With e = e^x and h = e + e^2 / 2, tanh(ln(1 + e)) = h / (1 + h).
template <class V>
struct Definition<Algorithm::mish, V> {
  // From here on the value rounds to x and the derivative to 1; later, e^2 would overflow.
  static constexpr double linear_from = is_single<V> ? 12 : 22;

  EPIFUSE_FUNCTION V value(V x) const {
    const Decay<V> decay(x * V(unit<V>));
    const V h = fma(decay.value * V(0.5), decay.value, decay.value);
    return select(x > V(linear_from), x, decay.restore(divide(x * h, V(1) + h)));
  }
  // f' and 1 - f' over their common denominator, (1 + h)^2. Taking that as their sum cancels most of the
  // numerator's rounding where f' is near 1; around the root, 1 + x is exact.
  EPIFUSE_FUNCTION V derivative(V x) const {
    const PreciseDecay<V> decay(x);
    const V e = decay.value;
    const V numerator = fma(e, V(1) + x, e * e * fma(e, fma(e, V(0.25), V(1)), V(1.5) + x));
    const V y = divide(numerator, fma(e, fma(e, V(0.5) - x, V(1) - x), numerator) + V(1));
    return select(x > V(linear_from), V(1), decay.restore(y));
  }
};

// x logistic(u), with u = x (linear + cubic x^2).
template <class V>
struct Definition<Algorithm::gelu_tanh, V> {
  static constexpr double linear = 1.5957691216057308;  // 2 sqrt(2 / pi)
  static constexpr double two_less_linear = 0.40423087839426929;
  static constexpr double cubic = 0.071354816272600249;  // 0.044715 linear

  // The result is normal for three or four octaves after the logistic factor has ceased to be. Constant
  // powers of two keep the exponential and the reciprocal in range until then, for one instruction more.
  EPIFUSE_FUNCTION V value(V x) const {
    constexpr int shift = is_single<V> ? 2 : 3;
    constexpr double scale = 0.25 / (1 << shift);
    const V e = shifted_exponential<-shift>(x, fma(x * x, V(-cubic * unit<V>), V(-linear * unit<V>)));
    // The factor is exactly 0 long before the limit, which only keeps infinity out of the product.
    return at_least(x, V(-100)) * rough_divide(V(scale), fma(e, V(0.25), V(scale)));
  }
  // With a = |x| and e = e^-u(a), the side that decays is e (1 - a u' + e) / (1 + e)^2. Near its minimum both
  // u and a u' are close to 2a, which is exact, so only their small differences from it are rounded.
  EPIFUSE_FUNCTION V derivative(V x) const {
    const V a = abs(x);
    const V square = a * a;
    const V lead = a * V(-2);
    const PreciseDecay<V> decay(lead, a * fma(square, V(-cubic), V(two_less_linear)));
    const V e = decay.value;
    const V small = fma(a, fma(square, V(-3 * cubic), V(two_less_linear)), e);
    return reflected(x, over_squared_sum(fma(e, V(1) + lead, e * small), decay));
  }
};

// In terms of a = |x|.
template <class V>
struct Definition<Algorithm::gelu_erf, V> {
  // x Phi(x) = max(x, 0) - a Phi(-a). A shift keeps the exponential normal for as long as the result is; at
  // the limit on a, the shifted exponential is just far enough below the normal range to be 0.
  EPIFUSE_FUNCTION V value(V x) const {
    const V a = at_most(abs(x), V(is_single<V> ? 13.425 : 37.75));
    const V v = compressed(a);
    if constexpr (has_native_exp2<V>) {
      // The native exponential leaves no room in the bound for a second factor, so that joins the exponent.
      // Its relative error is worst just above a power of two, and this shift keeps those off the minimum.
      constexpr double shift = 2.75;
      constexpr double scale = 0.07432544468767006;  // 2^-shift / 2
      const V e = native_exp2(fma(a, fma(a, V(-0.5 * log2_e), normal_exponent_polynomial(v)), V(shift)));
      return fma(e * V(-scale), a, at_least(x, V(0)));
    } else {
      constexpr int shift = is_single<V> ? 3 : 5;
      const V tail =
          shifted_exp_in_range<shift>(a * (a * V(-0.5))) * fma(normal_tail_polynomial(v), v, V(0.5));
      return fma(tail * V(-1.0 / (1 << shift)), a, at_least(x, V(0)));
    }
  }
  // Phi(-a) - a phi(a) = e^(-a^2 / 2) (1/2 + v W - a phi(0)). Most of what cancels at the root is in 1/2 - a
  // / 2, which is exact there.
  EPIFUSE_FUNCTION V derivative(V x) const {
    constexpr double half_less_peak = 0.10105771959856732;  // 1/2 - phi(0)
    const V a = abs(x);
    const V v = compressed(a);
    const PreciseDecay<V> decay(a * (a * V(-0.5)));
    const V small = fma(normal_tail_polynomial(v), v, a * V(half_less_peak));
    return reflected(x, decay.restore(decay.value * (fma(a, V(-0.5), V(0.5)) + small)));
  }

  static EPIFUSE_FUNCTION V compressed(V a) { return rough_divide(a, a + V(normal_pivot)); }
};
