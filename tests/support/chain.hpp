// Turns a scenario's steps into the library's stages.
#pragma once

#include <functional>

#include <epifuse/ops/pipeline.hpp>

#include "support/scenario.hpp"

namespace epifuse::test {

/// A step's scalars as they lie in the space's memory.
struct StoredScalars {
  explicit StoredScalars(const Step& step);

  double scale_f64, zero_point_f64;
  std::int64_t seed, offset;
  float scale_f32, p;
  std::int32_t zero_point_s32;
  /// So that every byte is defined.
  std::int32_t padding = 0;
};

/// `scalars` is an address in the space's memory. `tensor_of(absent)` must give an absent Tensor.
void append(Chain& chain, const Step& step, const std::function<Tensor(Id)>& tensor_of,
            const std::byte* scalars);

}  // namespace epifuse::test
