// What a tile multiplies. A tile is the results that one wave holds, `wave_rows` by `wave_columns`, and
// offers:
//   multiply(a, b, depth)     adds the products of `depth` terms, a multiple of `step_bytes`, in order
//   for_each(layout, visit)   calls visit(row, column, values) with arrays of the lane's results that are
//                             neighbours in a row, and start at a multiple of their number
#pragma once

#include <type_traits>

#include <epifuse/backends/hip/product/plan.hpp>

namespace epifuse::detail::hip {

/// A wave's rows of one factor, in shared memory.
template <class T>
struct SharedFactor {
  const unsigned char* first;
  int pitch;
  bool k_major;

  EPIFUSE_DEVICE int offset(int row, int k) const {
    constexpr int size = sizeof(T);
    return row * (k_major ? pitch : size) + k * (k_major ? size : pitch);
  }

  template <class As = T>
  EPIFUSE_DEVICE const As& at(int row, int k) const {
    return *reinterpret_cast<const As*>(first + offset(row, k));
  }
};

/// Calls visit(k_major) with the factor's orientation as a constant.
template <class T, class Visit>
EPIFUSE_DEVICE void visit_orientation(const SharedFactor<T>& factor, const Visit& visit) {
  if (sizeof(T) == 1 || factor.k_major) {
    visit(std::true_type{});
  } else {
    visit(std::bool_constant<sizeof(T) == 1>{});
  }
}

/// N neighbouring values that move together.
template <class T, int N>
struct alignas(pack_alignment(N * sizeof(T))) Neighbours {
  T values[N];
};

}  // namespace epifuse::detail::hip
