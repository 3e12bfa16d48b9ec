// The stages that need a whole row. A pipeline holds at most one. docs/ops.md defines each.
#pragma once

#include <epifuse/ops/stages.hpp>

namespace epifuse {

struct NormOptions {
  /// Added to the variance, inside the root.
  double epsilon = 1e-5;
  /// A row is every axis from this one on; a negative one counts from the end.
  int axis = -1;
};

struct NormBackwardOptions {
  double epsilon = 1e-5;
  int axis = -1;
  /// The forward pass was `normalize`: its statistics are constants, not functions of x.
  bool global_statistics = false;
  /// For the gradients of gamma and beta.
  Update update = Update::overwrite;
};

/// A tensor of f32 or f64 with one element a row, and which statistic it holds.
template <Statistic Kind, TensorLike T>
struct RowValues {
  T tensor;
};

// mean(t), variance(t), inv_std(t), mean_square(t). inv_std is 1 / sqrt(variance + epsilon).
#define EPIFUSE_STATISTIC(name)                         \
  template <TensorLike T>                               \
  RowValues<Statistic::name, T> name(const T& tensor) { \
    return {tensor};                                    \
  }
EPIFUSE_STATISTIC(mean)
EPIFUSE_STATISTIC(variance)
EPIFUSE_STATISTIC(inv_std)
EPIFUSE_STATISTIC(mean_square)
#undef EPIFUSE_STATISTIC

namespace detail {

template <Statistic Wanted>
None pick() {
  return {};
}

template <Statistic Wanted, Statistic Kind, class T, class... Rest>
auto pick(const RowValues<Kind, T>& first, const Rest&... rest) {
  if constexpr (Kind == Wanted) {
    static_assert(std::is_same_v<decltype(pick<Wanted>(rest...)), None>,
                  "epifuse: a statistic is listed twice");
    return first.tensor;
  } else {
    return pick<Wanted>(rest...);
  }
}

/// The steps that load or store the listed statistics, the mean first.
template <Op op, class... Values>
auto statistic_steps(double epsilon, int axis, const Values&... values) {
  const auto one = [&]<Statistic Kind>(const char* argument) {
    const Setup setup{argument, Role::statistic, static_cast<std::uint8_t>(Kind), axis};
    return optional_step<op>(setup, pick<Kind>(values...), epsilon);
  };
  return group(one.template operator()<Statistic::mean>("mean"),
               one.template operator()<Statistic::variance>("variance"),
               one.template operator()<Statistic::inv_std>("inv_std"),
               one.template operator()<Statistic::mean_square>("mean_square"));
}

template <Op op>
auto row_step(RowMode mode, int axis, double epsilon = 0) {
  return step<op>({.mode = static_cast<std::uint8_t>(mode), .axis = axis}, none, NoTransform{}, epsilon);
}

template <class... Values>
auto measure_steps(RowMode mode, const NormOptions& options, const Values&... saved) {
  return group(row_step<Op::moments>(mode, options.axis, options.epsilon),
               statistic_steps<Op::store_statistic>(options.epsilon, options.axis, saved...));
}

template <class Gamma, class Beta>
auto normalize_steps(RowMode mode, int axis, const Gamma& gamma, const Beta& beta) {
  return group(row_step<Op::normalize>(mode, axis), optional_step<Op::mul>({"gamma", Role::row}, gamma),
               optional_step<Op::add>({"beta", Role::row}, beta));
}

template <class Gamma, class Beta, class... Values>
auto norm_stage(const char* name, RowMode mode, const Gamma& gamma, const Beta& beta,
                const NormOptions& options, const Values&... saved) {
  return stage(name, measure_steps(mode, options, saved...),
               normalize_steps(mode, options.axis, gamma, beta));
}

template <class X, class Gamma, class DGamma, class DBeta, class... Values>
auto norm_backward_stage(const char* name, RowMode mode, const X& x, const Gamma& gamma, const DGamma& dgamma,
                         const DBeta& dbeta, const NormBackwardOptions& options,
                         const Values&... statistics) {
  const int axis = options.axis;
  const auto update = static_cast<std::uint8_t>(options.update);
  const auto product = static_cast<std::uint8_t>(update | times_standardized);
  return stage(name, statistic_steps<Op::load_statistic>(options.epsilon, axis, statistics...),
               step<Op::standardize>({"x", Role::full, static_cast<std::uint8_t>(mode), axis}, x),
               optional_step<Op::column_sum>({"dgamma", Role::row, product, axis}, dgamma),
               optional_step<Op::column_sum>({"dbeta", Role::row, update, axis}, dbeta),
               optional_step<Op::mul>({"gamma", Role::row}, gamma),
               row_step<Op::project>(options.global_statistics ? RowMode::fixed : mode, axis));
}

}  // namespace detail

/// v = gamma * (v - mean) * inv_std + beta, over each row. `saved` lists statistics to store, as in
/// `layernorm(gamma, beta, {}, mean(m), inv_std(r))`.
template <OptionalTensor Gamma = None, OptionalTensor Beta = None, class... Values>
auto layernorm(const Gamma& gamma = {}, const Beta& beta = {}, const NormOptions& options = {},
               const Values&... saved) {
  return detail::norm_stage("layernorm", detail::RowMode::centred, gamma, beta, options, saved...);
}

/// As `layernorm` with a mean of 0, so that the variance is the mean square.
template <OptionalTensor Gamma = None, OptionalTensor Beta = None, class... Values>
auto rmsnorm(const Gamma& gamma = {}, const Beta& beta = {}, const NormOptions& options = {},
             const Values&... saved) {
  return detail::norm_stage("rmsnorm", detail::RowMode::uncentred, gamma, beta, options, saved...);
}

/// As `layernorm`, from given statistics: one of variance, inv_std and mean_square, and a mean unless it is
/// 0.
template <OptionalTensor Gamma, OptionalTensor Beta, class... Values>
auto normalize(const Gamma& gamma, const Beta& beta, const NormOptions& options, const Values&... given) {
  using namespace detail;
  return stage("normalize", statistic_steps<Op::load_statistic>(options.epsilon, options.axis, given...),
               normalize_steps(RowMode::fixed, options.axis, gamma, beta));
}

/// A tap: stores the listed statistics of each row of the value so far.
template <class... Values>
auto row_statistics(const NormOptions& options, const Values&... saved) {
  return detail::stage("row_statistics", detail::measure_steps(detail::RowMode::centred, options, saved...));
}

/// Turns v, the gradient of a layernorm's output, into that of its input x. `statistics` are the forward
/// pass's mean, and its variance or inv_std.
template <TensorLike X, OptionalTensor Gamma, OptionalTensor DGamma, OptionalTensor DBeta, class... Values>
auto layernorm_backward(const X& x, const Gamma& gamma, const DGamma& dgamma, const DBeta& dbeta,
                        const NormBackwardOptions& options, const Values&... statistics) {
  return detail::norm_backward_stage("layernorm_backward", detail::RowMode::centred, x, gamma, dgamma, dbeta,
                                     options, statistics...);
}

/// As `layernorm_backward`, with no mean.
template <TensorLike X, OptionalTensor Gamma, OptionalTensor DGamma, OptionalTensor DBeta, class... Values>
auto rmsnorm_backward(const X& x, const Gamma& gamma, const DGamma& dgamma, const DBeta& dbeta,
                      const NormBackwardOptions& options, const Values&... statistics) {
  return detail::norm_backward_stage("rmsnorm_backward", detail::RowMode::uncentred, x, gamma, dgamma, dbeta,
                                     options, statistics...);
}

/// Scales each block of 32 columns by a power of two that fits it to an 8-bit float destination, and stores
/// that power in `scales` (E8M0 or bytes), whose last extent is the source's over 32.
template <TensorLike Scales>
auto quantize_mx(const Scales& scales) {
  using namespace detail;
  return stage("quantize_mx", step<Op::block_scale>({"scales", Role::blocks}, scales));
}

}  // namespace epifuse
