// Written by scripts/derive_coefficients.py: change that, not this.

// The polynomials of the normal distribution take x = a / (a + normal_pivot), for a >= 0.
inline constexpr double normal_pivot = 4.5;

// (e^x - 1 - x) / x^2 for |x| <= ln(2) / 2.
// Weighted error: 0.23 / 2^24, 0.17 / 2^53.
template <class V>
EPIFUSE_FUNCTION V exp_polynomial(V x) {
  if constexpr (is_single<V>) {
    return polynomial(x, 0.49999997, 0.166665435, 0.0416675061, 0.00836653728, 0.00138641999);
  } else {
    return polynomial(x, 0.5000000000000006, 0.16666666666666607, 0.04166666666657381, 0.008333333333377187,
                      0.0013888888932304052, 0.0001984126974693995, 2.4801504537166903e-05,
                      2.7557381802318267e-06, 2.7626291979114504e-07, 2.5062119877049758e-08);
  }
}

// The same for -ln(2) <= x <= 0, in f32.
// Weighted error: 0.18 / 2^24.
template <class V>
EPIFUSE_FUNCTION V negative_exp_polynomial(V x) {
  return polynomial(x, 0.499999344, 0.166653484, 0.0415795445, 0.00807807036, 0.00103878765);
}

// (2 atanh(s) - 2s) / s^3 with x = s^2, for |s| <= 3 - sqrt(8).
// Weighted error: 0.01 / 2^24, 0.01 / 2^53.
template <class V>
EPIFUSE_FUNCTION V narrow_atanh_polynomial(V x) {
  if constexpr (is_single<V>) {
    return polynomial(x, 0.666667759, 0.399775833, 0.298707962);
  } else {
    return polynomial(x, 0.6666666666666734, 0.3999999999941674, 0.28571428741997407, 0.22222198608591717,
                      0.18183562658723051, 0.15314089859277222, 0.14795582896568832);
  }
}

// The same for |s| <= 1/3.
// Weighted error: 0.08 / 2^24, 0.01 / 2^53.
template <class V>
EPIFUSE_FUNCTION V wide_atanh_polynomial(V x) {
  if constexpr (is_single<V>) {
    return polynomial(x, 0.666664124, 0.400217354, 0.279986292, 0.280267);
  } else {
    return polynomial(x, 0.6666666666666631, 0.40000000000156155, 0.28571428547967426, 0.22222223963647633,
                      0.18181744114738246, 0.15386556274917687, 0.1330101739567965, 0.12105765912562272,
                      0.0834140627056205, 0.17016305481257799);
  }
}

// W, where Phi(-a) = exp(-a^2 / 2) (1/2 + x W).
// Weighted error: 0.16 / 2^24, 0.17 / 2^53.
template <class V>
EPIFUSE_FUNCTION V normal_tail_polynomial(V x) {
  if constexpr (is_single<V>) {
    return polynomial(x, -1.79524028, 3.2672503, -3.78781748, 2.66409492, -0.79342258, -0.333047807,
                      0.382597059, -0.104576394);
  } else {
    return polynomial(x, -1.7952402618064514, 3.2672597381941624, -3.7881120290288504, 2.6675506872092702,
                      -0.8142265259756836, -0.2617401989463721, 0.24060082370252991, 0.049040056817007995,
                      -0.06349739083543234, -0.023124937985806907, 0.019662185276854552,
                      -0.004415041885954586, 0.036046858047883906, -0.07400829224386182, 0.09816964878847367,
                      -0.10499074612719578, 0.08184107472315125, -0.0411632552232259, 0.011827432445044353,
                      -0.0014798251872325573);
  }
}

// G, where Phi(-a) = exp(-a^2 / 2) 2^(a G) / 2, in f32.
// Weighted error: 0.13 / 2^24.
template <class V>
EPIFUSE_FUNCTION V normal_exponent_polynomial(V x) {
  return polynomial(x, -1.1511029, 1.17948914, 0.119341493, -0.327922702, -0.0221265368, -0.0352029204,
                    0.768570781, -0.946207583, 0.396750182);
}
