// c x^p, for a coefficient and an exponent that are the same for all elements.

// Any exponent p = beta - step. The caller's subtraction could round, and ln(x) would magnify that.
template <class V>
struct GeneralPower {
  using Real = Lane<V>;
  using Format = FormatOf<V>;

  EPIFUSE_FUNCTION GeneralPower(Real c, Real beta, Real step)
      : coefficient(c),
        exponent(0),
        exponent_high(0),
        exponent_low(0),
        at_zero(c == 0 || beta > step ? 0 : c * Format::infinity),
        at_infinity(c == 0 || beta < step ? 0 : c * Format::infinity),
        lowest_valid(select(round(V(beta)) == V(beta), V(-Format::infinity), V(0))),
        odd_sign(0) {
    const V half = V(beta) * V(0.5);
    const V fraction = abs(half - round(half));
    odd_sign = select(fraction == V(step == 0 ? 0.5 : 0), V(-0.0), V(0));
    if (c == 0) return;
    // Beyond this every x but 1 gives zero or infinity, and the products below could overflow.
    const V bounded = clamp(V(beta), V(-0x1p70), V(0x1p70));
    exponent = bounded - V(step);
    exponent_high = from_bits(to_bits(exponent) >> 12 << 12);
    exponent_low = (bounded - (exponent_high + V(step))) * V(ln_2);
  }

  // With |x| = 2^k m, the product k exponent_high is exact, and its integer part goes to the result's
  // exponent. What remains is small, so its rounding errors are too.
  EPIFUSE_FUNCTION V of(V x) const {
    const V magnitude = abs(x);
    const SplitLogarithm<V> split(magnitude);
    const V octaves = split.exponent * exponent_high;
    const V rest = fma(split.rest, exponent, split.exponent * exponent_low);
    const V base = V(counter_base<V>);
    const V total = fma(rest, V(log2_e), octaves);
    const V n = (clamp(total, V(-2 * Format::exponent_bias), V(2 * Format::exponent_bias + 2)) + base) - base;
    const V remainder = clamp(fma(octaves - n, V(ln_2), rest), V(-1), V(1));

    // 2^n comes in two halves, around a coefficient that may bring it back into range.
    const V first = fma(n, V(0.5), base);
    const V second = (n - (first - base)) + base;
    V y = exp_of_remainder(remainder) * power_of_two(first) * coefficient * power_of_two(second);
    if (split.any_unusual) {
      y = select(magnitude == V(Format::infinity), at_infinity, keep_nan(x, y));
      y = select(magnitude == V(0), at_zero, y);
    }
    return select(x < lowest_valid, V(Format::nan), from_bits(to_bits(y) ^ (to_bits(x) & to_bits(odd_sign))));
  }

  V coefficient;
  V exponent;
  V exponent_high;
  V exponent_low;  // times ln(2)
  V at_zero;
  V at_infinity;
  V lowest_valid;  // negative x needs an integer exponent
  V odd_sign;      // the sign bit, if the exponent is odd
};

// Takes a short way for the common exponents. Each starts from the coefficient, so that no step leaves the
// range unless the result does.
template <class V>
struct Power {
  using Real = Lane<V>;
  enum class Way : std::uint8_t { product, root, quotient, general };

  EPIFUSE_FUNCTION Power(Real c, Real beta, Real step)
      : p(beta - step), way(Way::general), general(c, beta, step) {
    if (c == 0 || p + step != beta) return;
    if (p == 0 || p == 1 || p == 2 || p == 3 || p == 4) way = Way::product;
    if (p == Real(0.5) || p == Real(-0.5) || p == Real(1.5)) way = Way::root;
    if (p == -1 || p == -2) way = Way::quotient;
  }

  EPIFUSE_FUNCTION V of(V x) const {
    const V c = general.coefficient;
    if (way == Way::product) {
      V y = p == 0 ? keep_nan(x, c) : c * x;
      if (p >= 2) y = y * x;
      if (p >= 3) y = y * x;
      return p == 4 ? y * x : y;
    }
    if (way == Way::root) return p < 0 ? divide_by_sqrt(c, unsigned_zero(x)) : (p > 1 ? c * x : c) * sqrt(x);
    if (way == Way::quotient) {
      const V y = full_divide(c, x);
      return p == -2 ? full_divide(y, x) : y;
    }
    return general.of(x);
  }

  Real p;
  Way way;
  GeneralPower<V> general;
};
