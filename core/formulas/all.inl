template <Algorithm A, class V>
struct Formula {
  V alpha, beta;
  EPIFUSE_FUNCTION Formula(V a, V b) : alpha(a), beta(b) {}

  template <Form F>
  EPIFUSE_FUNCTION V evaluate(V x) const {
    using enum Algorithm;
    constexpr bool f = F == Form::value;
    constexpr bool y = F == Form::derivative_from_output;
    const V one = 1, zero = 0, half = 0.5, u = alpha * x + beta;
    if (A == pow && beta == 0) return f ? alpha : zero;
    if (x != x) return x;
    switch (A) {
      case relu: return x > 0 ? (f ? x : one) : f && alpha != 0 ? alpha * x : alpha;
      case elu: return x > 0 ? (f ? x : one) : y ? x + alpha : alpha * (f ? ::expm1(x) : ::exp(x));
      case tanh: return f ? ::tanh(x) : y ? (1 - x) * (1 + x) : 1 / (::cosh(x) * ::cosh(x));
      case logistic: return f ? sigma(x) : y ? x * (1 - x) : sigma(x) * sigma(-x);
      case square: return f ? x * x : 2 * x;
      case abs: return f ? ::fabs(x) : V((x > 0) - (x < 0));
      case sqrt: return f ? ::sqrt(x) : half / (y ? x : ::sqrt(x));
      case linear: return f ? u : alpha;
      case soft_relu: return !f ? sigma(alpha * x) : alpha * x > 40 ? x : ::log1p(::exp(alpha * x)) / alpha;
      case mish: {
        const V t = ::tanh(::log1p(::exp(x)));
        return f ? x * t : t + x * sigma(x) * (1 - t * t);
      }
      case exp: return y ? x : ::exp(x);
      case log: return f ? ::log(x) : 1 / x;
      case gelu_tanh: {
        const V k = 1.5957691216057308, c = 0.044715, z = k * x * (1 + c * x * x);
        return f ? x * sigma(z) : sigma(z) * (1 + k * x * (1 + 3 * c * x * x) * sigma(-z));
      }
      case gelu_erf: {
        const V p = ::erfc(x * V(-0.7071067811865476)) / 2;
        return f ? x * p : p + x * ::exp(-x * x / 2) * V(0.3989422804014327);
      }
      case swish: return sigma(alpha * x) * (f ? x : 1 + alpha * x * sigma(-alpha * x));
      case clip:
      case clip_v2:
        if (f) return x < alpha ? alpha : x > beta ? beta : x;
        return x > alpha && (A == clip ? x <= beta : x < beta);
      case pow: return f ? alpha * ::pow(x, beta) : alpha * beta * ::pow(x, beta - 1);
      case hardsigmoid: return u <= 0 ? zero : u >= 1 ? V(f) : f ? u : alpha;
      case hardswish: return u <= 0 ? zero : u >= 1 ? (f ? x : one) : f ? x * u : u + alpha * x;
      case round: return ::rint(x);
    }
    return x;
  }

  static EPIFUSE_FUNCTION V sigma(V z) { return 1 / (1 + ::exp(-z)); }
};
