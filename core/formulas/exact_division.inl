// The rest of the vocabulary for a CPU, whose divider is both exact and quick.

template <class V>
EPIFUSE_FUNCTION V full_divide(V a, V b) {
  return a / b;
}

template <class V>
EPIFUSE_FUNCTION V divide(V a, V b) {
  return a / b;
}

template <class V>
EPIFUSE_FUNCTION V rough_divide(V a, V b) {
  return a / b;
}

template <class V>
EPIFUSE_FUNCTION V divide_by_one_plus(V a, V b) {
  return a / (V(1) + b);
}

// Never called, as has_native_exp2 is false.
template <class V>
V native_exp2(V x) = delete;
template <class V>
V native_log2(V x) = delete;
