// The activations that are made of arithmetic, powers and comparisons.

template <class V>
struct Definition<Algorithm::relu, V> {
  // Under a slope of zero, negative inputs are raised to 0 first, which avoids 0 times infinity.
  EPIFUSE_FUNCTION explicit Definition(Lane<V> alpha)
      : slope(alpha), lowest(alpha == 0 ? 0 : -FormatOf<V>::infinity) {}

  EPIFUSE_FUNCTION V value(V x) const { return select(x > V(0), x, slope * at_least(x, lowest)); }
  EPIFUSE_FUNCTION V derivative(V x) const { return keep_nan(x, select(x > V(0), V(1), slope)); }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return derivative(y); }

  V slope;
  V lowest;
};

template <class V>
struct Definition<Algorithm::square, V> {
  EPIFUSE_FUNCTION V value(V x) const { return x * x; }
  EPIFUSE_FUNCTION V derivative(V x) const { return x + x; }
};

template <class V>
struct Definition<Algorithm::abs, V> {
  EPIFUSE_FUNCTION V value(V x) const { return abs(x); }
  EPIFUSE_FUNCTION V derivative(V x) const { return select(abs(x) > V(0), copysign(V(1), x), x); }
};

template <class V>
struct Definition<Algorithm::sqrt, V> {
  EPIFUSE_FUNCTION V value(V x) const { return sqrt(x); }
  EPIFUSE_FUNCTION V derivative(V x) const { return divide_by_sqrt(V(0.5), unsigned_zero(x)); }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return full_divide(V(0.5), unsigned_zero(y)); }
};

template <class V>
struct Definition<Algorithm::round, V> {
  EPIFUSE_FUNCTION V value(V x) const { return round(x); }
};

template <class V>
struct Definition<Algorithm::linear, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta)
      : slope(alpha), intercept(beta), limit(alpha == 0 ? 0 : FormatOf<V>::infinity) {}

  EPIFUSE_FUNCTION V value(V x) const { return cancelling_fma(slope, guarded(x), intercept); }
  EPIFUSE_FUNCTION V derivative(V x) const { return keep_nan(x, slope); }

  // Avoids 0 times infinity.
  EPIFUSE_FUNCTION V guarded(V x) const { return clamp(x, -limit, limit); }

  V slope;
  V intercept;
  V limit;
};

template <class V>
struct Definition<Algorithm::clip, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta) : low(alpha), high(beta) {}

  EPIFUSE_FUNCTION V value(V x) const { return clamp(x, low, high); }
  EPIFUSE_FUNCTION V derivative(V x) const { return keep_nan(x, select(x > low && x <= high, V(1), V(0))); }

  V low;
  V high;
};

template <class V>
struct Definition<Algorithm::clip_v2, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta) : clip(alpha, beta) {}

  EPIFUSE_FUNCTION V value(V x) const { return clip.value(x); }
  EPIFUSE_FUNCTION V derivative(V x) const {
    return keep_nan(x, select(x > clip.low && x < clip.high, V(1), V(0)));
  }
  EPIFUSE_FUNCTION V derivative_from_output(V y) const { return derivative(y); }

  Definition<Algorithm::clip, V> clip;
};

template <class V>
struct Definition<Algorithm::pow, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta)
      : is_constant(beta == 0), power(alpha, beta, 0), slope(alpha * beta, beta, 1) {}

  EPIFUSE_FUNCTION V value(V x) const { return is_constant ? power.general.coefficient : power.of(x); }
  EPIFUSE_FUNCTION V derivative(V x) const { return is_constant ? V(0) : slope.of(x); }

  bool is_constant;
  Power<V> power;
  Power<V> slope;
};

template <class V>
struct Definition<Algorithm::hardsigmoid, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta) : line(alpha, beta), top(1 - beta) {}

  EPIFUSE_FUNCTION V value(V x) const { return clamp(line.value(x), V(0), V(1)); }
  EPIFUSE_FUNCTION V derivative(V x) const { return keep_nan(x, by_piece(x, V(0), line.slope, V(0))); }

  // The tests are on the rounded product. So the kinks are in the same place with and without fused
  // multiply-add, and for a slope of 1/6 they are at -3 and 3, however that slope was rounded.
  EPIFUSE_FUNCTION V by_piece(V x, V below, V between, V above) const {
    const V product = line.slope * line.guarded(x);
    return select(product <= -line.intercept, below, select(product >= top, above, between));
  }

  Definition<Algorithm::linear, V> line;
  V top;
};

template <class V>
struct Definition<Algorithm::hardswish, V> {
  EPIFUSE_FUNCTION Definition(Lane<V> alpha, Lane<V> beta) : gate(alpha, beta), slope(2 * alpha) {}

  EPIFUSE_FUNCTION V value(V x) const {
    const V u = gate.line.value(x);
    return select(u <= V(0), V(0), x * at_most(u, V(1)));
  }
  EPIFUSE_FUNCTION V derivative(V x) const {
    return gate.by_piece(x, V(0), cancelling_fma(slope, gate.line.guarded(x), gate.line.intercept), V(1));
  }

  Definition<Algorithm::hardsigmoid, V> gate;
  V slope;
};
