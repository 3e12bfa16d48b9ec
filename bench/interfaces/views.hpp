// The three operations that every interface runs, on Views: written with `|`, and by name.
#pragma once

#include <epifuse/ops/gemm.hpp>
#include <epifuse/ops/named.hpp>

#include "bind.hpp"

namespace epifuse::bench {

/// `space` must outlive the result.
template <class Space>
Launch bind_views(const Space& space, Variant variant, Sample sample, const Buffers& buffers) {
  const auto x = matrix_view<float, Space>(buffers[Slot::source]);
  const auto y = matrix_view<float, Space>(buffers[Slot::destination]);
  const auto b = vector_view<float, Space>(buffers[Slot::bias]);
  const auto gamma = vector_view<float, Space>(buffers[Slot::gamma]);
  const auto beta = vector_view<float, Space>(buffers[Slot::beta]);
  const auto either = [&](const auto& pipeline, const auto& by_name) {
    Launch launch = bind_made(space, pipeline, y);
    if (variant == Variant::named) launch.run = by_name;
    return launch;
  };
  if (sample == sample_bias_gelu) {
    return either([=] { return x | bias(b) | gelu_tanh(); },
                  [=, &space](const Options& options) { fast_gelu(space, x, b, y, options); });
  }
  if (sample == sample_layernorm) {
    return either([=] { return x | layernorm(gamma, beta, {norm_epsilon}); },
                  [=, &space](const Options& options) {
                    layernorm(space, x, gamma, beta, y, {norm_epsilon}, options);
                  });
  }
  const auto w = matrix_view<float, Space>(buffers[Slot::weights]);
  const auto skip = matrix_view<float, Space>(buffers[Slot::other]);
  return either(
      [=] { return matmul(x, w) | bias(b) | relu() | add(skip) | layernorm(gamma, beta, {norm_epsilon}); },
      [=, &space](const Options& options) {
        gemm_layernorm(space, x, w, b, relu(), skip, gamma, beta, none, y, {norm_epsilon}, options);
      });
}

}  // namespace epifuse::bench
