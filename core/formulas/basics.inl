// Small words that all the formulas use.

// Specialised for each activation. The constructor takes the activation's parameters, and there is a member
// function named after each Form that it has.
template <Algorithm A, class V>
struct Definition;

template <class V>
using FormatOf = FloatFormat<Lane<V>>;

template <class V>
inline constexpr bool is_single = sizeof(Lane<V>) == 4;

inline constexpr double ln_2 = 0.69314718055994531;
inline constexpr double log2_e = 1.4426950408889634;

template <class V>
EPIFUSE_FUNCTION V clamp(V x, V low, V high) {
  return at_most(at_least(x, low), high);
}

// For a result y that comparisons chose, which have lost a NaN in x.
template <class V>
EPIFUSE_FUNCTION V keep_nan(V x, V y) {
  return select(x == x, y, x);
}

template <class V>
EPIFUSE_FUNCTION V divide_by_sqrt(V a, V x) {
  return full_divide(a, sqrt(x));
}

// Turns -0 into 0, so that a pole at zero has one sign.
template <class V>
EPIFUSE_FUNCTION V unsigned_zero(V x) {
  return x + V(0);
}

// Coefficients come lowest first.
template <class V, class... Higher>
EPIFUSE_FUNCTION V polynomial([[maybe_unused]] V x, double lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return V(lowest);
  } else {
    return fma(polynomial(x, higher...), x, V(lowest));
  }
}
