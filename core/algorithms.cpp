#include <epifuse/core/algorithms.hpp>

#include <cmath>

namespace epifuse {
namespace {

#define EPIFUSE_ROW(name, ...) #name,
constexpr const char* names[] = {EPIFUSE_ALGORITHMS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW

bool is_known(Algorithm algorithm) { return static_cast<int>(algorithm) < algorithm_count; }

}  // namespace

const char* name(Algorithm algorithm) {
  return is_known(algorithm) ? names[static_cast<int>(algorithm)] : "unknown";
}

std::optional<Algorithm> find_algorithm(std::string_view name) {
  for (int index = 0; index < algorithm_count; ++index) {
    if (name == names[index]) return static_cast<Algorithm>(index);
  }
  return std::nullopt;
}

const char* detail::refusal(Algorithm algorithm, Form form, double alpha, double beta) {
  if (!is_known(algorithm)) return "the algorithm is unknown";
  if (!has_form(algorithm, form)) {
    return form == Form::derivative ? "it has no derivative" : "it has no derivative from its output";
  }
  const AlgorithmRow row = row_of(algorithm);
  const bool has_alpha = row.parameter_count >= 1;
  const bool has_beta = row.parameter_count >= 2;
  if (has_alpha && std::isnan(alpha)) return "alpha must not be NaN";
  if (has_beta && std::isnan(beta)) return "beta must not be NaN";
  if (row.restriction == Restriction::ordered_bounds) {
    return beta < alpha ? "beta must not be less than alpha" : nullptr;
  }
  if (has_alpha && std::isinf(alpha)) return "alpha must be finite";
  if (has_beta && std::isinf(beta)) return "beta must be finite";
  if (row.restriction == Restriction::nonzero_alpha && alpha == 0) return "alpha must not be 0";
  if (row.restriction == Restriction::output_keeps_sign && form == Form::derivative_from_output &&
      alpha < 0) {
    return "alpha must not be negative for the derivative from the output";
  }
  return nullptr;
}

}  // namespace epifuse
