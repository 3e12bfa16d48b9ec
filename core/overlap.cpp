// Overlap is a bounded linear equation: is there a choice of 0 <= x[k] <= limit[k] whose sum of
// x[k] * stride[k] lies in a given interval? A search from the largest stride down settles it in a few
// steps for anything cut from a dense array.
#include <epifuse/core/overlap.hpp>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace epifuse::detail {
namespace {

class Equation {
 public:
  Equation(std::int64_t low, std::int64_t high) : low_(low), high_(high) {}

  /// Adds the term x * stride, for first <= x <= last.
  void add(std::int64_t stride, std::int64_t first, std::int64_t last) {
    const std::int64_t least = stride * (stride < 0 ? last : first);
    low_ -= least;
    high_ -= least;
    stride = std::abs(stride);
    if (stride == 0 || first == last) return;
    Term* const end = terms_ + count_;
    Term* const place = std::find_if(terms_, end, [&](const Term& term) { return term.stride <= stride; });
    if (place == end || place->stride != stride) {
      std::move_backward(place, end, end + 1);
      *place = {stride, 0};
      ++count_;
    }
    place->limit += last - first;
  }

  bool solvable() { return search(0, low_, high_); }

 private:
  struct Term {
    std::int64_t stride;
    std::int64_t limit;
  };

  bool search(int index, std::int64_t low, std::int64_t high) {
    if (high < 0) return false;
    if (low <= 0) return true;
    if (index == count_) return false;
    if (--budget_ < 0) return true;
    const Term term = terms_[index];
    std::int64_t rest = 0;
    std::int64_t divisor = term.stride;
    for (int k = index + 1; k < count_; ++k) {
      rest += terms_[k].stride * terms_[k].limit;
      divisor = std::gcd(divisor, terms_[k].stride);
    }
    if (high / divisor * divisor < low) return false;
    const std::int64_t first = std::max<std::int64_t>(low - rest + term.stride - 1, 0) / term.stride;
    const std::int64_t last = std::min(term.limit, high / term.stride);
    for (std::int64_t x = first; x <= last; ++x) {
      if (search(index + 1, low - x * term.stride, high - x * term.stride)) return true;
    }
    return false;
  }

  Term terms_[2 * max_rank] = {};
  int count_ = 0;
  int budget_ = 1 << 20;
  std::int64_t low_;
  std::int64_t high_;
};

/// True when each axis steps over all that the axes with smaller strides span, as in any dense array's
/// subview.
bool axes_nest(const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1) continue;
    const std::int64_t stride = std::abs(tensor.strides[axis]);
    std::int64_t inside = 0;
    for (int other = 0; other < tensor.rank(); ++other) {
      const std::int64_t other_stride = std::abs(tensor.strides[other]);
      if (other != axis && other_stride <= stride) inside += other_stride * (tensor.shape[other] - 1);
    }
    if (stride <= inside) return false;
  }
  return true;
}

}  // namespace

bool overlap(const Tensor& a, const Tensor& b) {
  if (!span_of(a).meets(span_of(b))) return false;
  const std::int64_t a_size = size_of(a.type);
  const std::int64_t b_size = size_of(b.type);
  const std::int64_t gap = reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
  Equation equation(gap - a_size + 1, gap + b_size - 1);
  for (int axis = 0; axis < a.rank(); ++axis) equation.add(a.strides[axis] * a_size, 0, a.shape[axis] - 1);
  for (int axis = 0; axis < b.rank(); ++axis) equation.add(-b.strides[axis] * b_size, 0, b.shape[axis] - 1);
  return equation.solvable();
}

bool overlaps_itself(const Tensor& tensor) {
  if (tensor.shape.size() == 0 || axes_nest(tensor)) return false;
  // Two coordinates that differ first at `axis`.
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] == 1) continue;
    Equation equation(0, 0);
    equation.add(tensor.strides[axis], 1, tensor.shape[axis] - 1);
    for (int later = axis + 1; later < tensor.rank(); ++later) {
      equation.add(tensor.strides[later], 1 - tensor.shape[later], tensor.shape[later] - 1);
    }
    if (equation.solvable()) return true;
  }
  return false;
}

bool coincide(const Tensor& a, const Tensor& b) {
  if (a.data != b.data || size_of(a.type) != size_of(b.type)) return false;
  for (int i = a.rank() - 1, j = b.rank() - 1; i >= 0 || j >= 0; --i, --j) {
    const std::int64_t extent = i >= 0 ? a.shape[i] : 1;
    if (extent != (j >= 0 ? b.shape[j] : 1)) return false;
    if (extent != 1 && a.strides[i] != b.strides[j]) return false;
  }
  return true;
}

}  // namespace epifuse::detail
