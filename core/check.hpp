// Every refusal of a call's arguments.
#pragma once

#include <epifuse/core/call.hpp>

namespace epifuse::detail {

/// What the checks learn about a call as a whole.
struct Outline {
  /// Of a product, the accumulators' type and shape, with no memory.
  Tensor source;
  /// Null when the pipeline only has taps.
  const Tensor* destination = nullptr;
  /// The first axis of a row, or -1 if no step deals in rows. For mx blocks it is the source's rank: the
  /// extra axis that the last one splits into.
  int row_axis = -1;
  bool wide = false;

  const Tensor& tensor_of(const Request& request) const {
    return request.role == Role::destination ? *destination : request.tensor;
  }
  /// Rounds a host parameter to the pipeline's arithmetic type.
  double rounded(double value) const { return wide ? value : static_cast<float>(value); }
};

/// Throws unless the call is valid. Tensors known to be in `unreachable` memory are refused.
Outline check(const Call& call, Memory unreachable);

/// Throws unless the call's factors can be multiplied, and returns `Outline::source`.
Tensor check_factors(const Call& call);

/// Throws if an output shares memory with anything but an identical, earlier, element-wise input.
void check_overlap(const Call& call, const Outline& outline);

/// Throws unless these are parts x rows, twice, and then rows, twice, with outputs that overlap nothing.
void check_merge(std::int64_t parts, const Tensor& part_means, const Tensor& part_variances,
                 const Tensor& mean, const Tensor& variance);

/// No extent is negative, and those that are not 0 multiply to at most 2^52.
bool is_possible(const Shape& shape);

}  // namespace epifuse::detail
