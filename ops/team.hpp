// Norms of one row, for use inside the user's own TeamPolicy kernel.
#pragma once

#include <epifuse/core/statistics.hpp>
#include <epifuse/ops/kokkos_compat.hpp>
#include <epifuse/ops/operands.hpp>

namespace epifuse {
namespace detail {

/// A Kokkos reducer over `Merge::Value`, whose default is the identity of the merge.
template <class Merge>
struct MergingReducer {
  using reducer = MergingReducer;
  using value_type = typename Merge::Value;
  using result_view_type = Kokkos::View<value_type, Kokkos::AnonymousSpace, Kokkos::MemoryUnmanaged>;
  Merge merge;
  value_type* result;

  KOKKOS_FUNCTION void join(value_type& into, const value_type& other) const { into = merge(into, other); }
  KOKKOS_FUNCTION void init(value_type& value) const { value = {}; }
  KOKKOS_FUNCTION value_type& reference() const { return *result; }
  KOKKOS_FUNCTION result_view_type view() const { return result_view_type(result); }
  KOKKOS_FUNCTION bool references_scalar() const { return true; }
};

/// The two passes over a row, here and in the library's Kokkos kernel: `measure(i)` summarises piece i, the
/// summaries are merged, and `apply(i, total)` finishes each piece. Returns the total.
template <class Range, class Merge, class Measure, class Apply>
KOKKOS_FORCEINLINE_FUNCTION typename Merge::Value reduce_then_apply(const Range& pieces, const Merge& merge,
                                                                    const Measure& measure,
                                                                    const Apply& apply) {
  typename Merge::Value total;
  Kokkos::parallel_reduce(
      pieces, [&](std::int64_t i, typename Merge::Value& partial) { partial = merge(partial, measure(i)); },
      MergingReducer<Merge>{merge, &total});
  Kokkos::parallel_for(pieces, [&](std::int64_t i) { apply(i, total); });
  return total;
}

struct MergeMoments {
  using Value = Moments;
  KOKKOS_FUNCTION Moments operator()(const Moments& a, const Moments& b) const { return merge(a, b); }
};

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
  return reduce_then_apply(
      Kokkos::TeamVectorRange(member, pieces), MergeMoments{},
      [&](std::int64_t i) {
        MomentSums sums{.pivot = Centred ? static_cast<Real>(x(i)) : 0};
        for (std::int64_t j = i; j < length; j += pieces) sums.add(static_cast<Real>(x(j)));
        return sums.moments(Centred);
      },
      [&](std::int64_t i, const Moments& total) {
        const auto row = RowState<Real>::from(total, epsilon);
        for (std::int64_t j = i; j < length; j += pieces) {
          Real value = row.standardize(static_cast<Real>(x(j)));
          if constexpr (View<Gamma>) value *= static_cast<Real>(gamma(j));
          if constexpr (View<Beta>) value += static_cast<Real>(beta(j));
          y(j) = narrow<typename Y::value_type>(value);
        }
      });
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
