// Norms of one row, for use inside the user's own TeamPolicy kernel.
#pragma once

#include <epifuse/core/centring.hpp>
#include <epifuse/ops/kokkos_compat.hpp>
#include <epifuse/ops/operands.hpp>

namespace epifuse {
namespace detail {

/// A Kokkos reducer of N sums, or of N largest magnitudes.
template <int N>
struct RowReducer {
  struct value_type {
    double values[N] = {};
  };
  using reducer = RowReducer;
  using result_view_type = Kokkos::View<value_type, Kokkos::AnonymousSpace, Kokkos::MemoryUnmanaged>;
  bool largest;
  value_type* result;

  KOKKOS_FUNCTION void join(value_type& into, const value_type& other) const {
    for (int i = 0; i < N; ++i) {
      double& a = into.values[i];
      const double b = other.values[i];
      a = !largest ? a + b : a > b || a != a ? a : b;
    }
  }
  KOKKOS_FUNCTION void init(value_type& value) const { value = {}; }
  KOKKOS_FUNCTION value_type& reference() const { return *result; }
  KOKKOS_FUNCTION result_view_type view() const { return result_view_type(result); }
  KOKKOS_FUNCTION bool references_scalar() const { return true; }
};

/// The reduction of a row, here and in the library's Kokkos kernel: `measure(i, share)` adds piece i to N
/// zeros, and the shares are joined in f64 and multiplied by `weight`.
template <int N, class Range, class Real, class Measure>
KOKKOS_FORCEINLINE_FUNCTION void reduce_pieces(const Range& pieces, bool largest, double weight,
                                               Real* results, const Measure& measure) {
  using Value = typename RowReducer<N>::value_type;
  Value total;
  const RowReducer<N> reducer{largest, &total};
  Kokkos::parallel_reduce(
      pieces,
      [&](auto i, Value& partial) {
        Real share[N] = {};
        measure(i, share);
        Value widened;
        for (int n = 0; n < N; ++n) widened.values[n] = share[n];
        reducer.join(partial, widened);
      },
      reducer);
  for (int n = 0; n < N; ++n) results[n] = static_cast<Real>(total.values[n] * weight);
}

template <class Row>
inline constexpr bool holds_double = Traits<Row>::type == DataType::f64;

template <bool Centred, class Member, class X, class Gamma, class Beta, class Y>
KOKKOS_INLINE_FUNCTION Moments team_norm(const Member& member, const X& x, const Gamma& gamma,
                                         const Beta& beta, const Y& y, double epsilon) {
  static_assert(Traits<X>::spread == 1 && Traits<Y>::spread == 1,
                "epifuse: a team normalises one row, of rank 1");
  using Real =
      std::conditional_t<holds_double<X> || holds_double<Gamma> || holds_double<Beta> || holds_double<Y>,
                         double, float>;
  const auto length = static_cast<std::int64_t>(x.extent(0));
  bool valid = y.extent(0) == x.extent(0) && epsilon >= 0;
  if constexpr (View<Gamma>) valid = valid && gamma.extent(0) == x.extent(0);
  if constexpr (View<Beta>) valid = valid && beta.extent(0) == x.extent(0);
  if (!valid)
    Kokkos::abort("epifuse::team: gamma, beta and y need x's length, and epsilon must be 0 or more");

  // Piece i is elements i, i + pieces, ...: neighbouring threads read neighbouring elements.
  constexpr int piece_size = 8;
  const std::int64_t pieces = (length + piece_size - 1) / piece_size;
  if (length == 0) return {};
  const auto range = Kokkos::TeamVectorRange(member, pieces);
  Centring<Real> total;
  measure_rows<1, Real, false>(
      Centred, static_cast<Real>(epsilon),
      [&](const Centring<Real>* centring, Real* averages, bool /*first*/) {
        reduce_pieces<2>(range, false, 1 / static_cast<double>(length), averages,
                         [&](std::int64_t i, Real* share) {
                           for (std::int64_t j = i; j < length; j += pieces)
                             centring[0].add(static_cast<Real>(x(j)), share);
                         });
      },
      [](bool again) { return again; }, [&](const Centring<Real>* centring) { total = *centring; });
  const RowState<Real> row = total.state(static_cast<Real>(epsilon));
  Kokkos::parallel_for(range, [&](std::int64_t i) {
    for (std::int64_t j = i; j < length; j += pieces) {
      Real value = row.standardize(static_cast<Real>(x(j)));
      if constexpr (View<Gamma>) value *= static_cast<Real>(gamma(j));
      if constexpr (View<Beta>) value += static_cast<Real>(beta(j));
      y(j) = narrow<typename Y::value_type>(value);
    }
  });
  return total.moments(length);
}

}  // namespace detail

/// Every thread of the team calls these together, on Views of rank 1; gamma and beta may be `None{}`, and y
/// may be x. They return the row's statistics to every thread. Put a team barrier between them and other
/// accesses to x or y. Lengths that differ abort the kernel.
namespace team {

template <class Member, View X, OptionalTensor Gamma, OptionalTensor Beta, View Y>
KOKKOS_INLINE_FUNCTION Moments layernorm(const Member& member, const X& x, const Gamma& gamma,
                                         const Beta& beta, const Y& y, double epsilon = 1e-5) {
  return detail::team_norm<true>(member, x, gamma, beta, y, epsilon);
}

template <class Member, View X, OptionalTensor Gamma, View Y>
KOKKOS_INLINE_FUNCTION Moments rmsnorm(const Member& member, const X& x, const Gamma& gamma, const Y& y,
                                       double epsilon = 1e-5) {
  return detail::team_norm<false>(member, x, gamma, None{}, y, epsilon);
}

}  // namespace team
}  // namespace epifuse
