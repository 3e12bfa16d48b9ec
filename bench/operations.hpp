// The benchmark's operations, as data. The epifuse call, the reference and oneDNN's primitives are all built
// from this one description.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <epifuse/core/algorithms.hpp>
#include <epifuse/core/storage.hpp>

namespace epifuse::bench {

/// The tensors that an operation can have.
enum class Slot : std::uint8_t {
  source,   // or a product's left factor
  weights,  // its right factor
  other,    // a residual, a gate, or the forward pass's input
  bias,
  scales,
  gamma,
  beta,
  mean,
  variance,
  destination,  // this and the rest are outputs
  derivative,
  dgamma,
  dbeta,  // also a bias's gradient
  row_mean,
  row_mean_square,
  block_scales,
};
inline constexpr std::size_t slot_count = static_cast<std::size_t>(Slot::block_scales) + 1;

constexpr bool is_output(Slot slot) { return slot >= Slot::destination; }

enum class Kind : std::uint8_t {
  scale,
  bias,
  add,
  mul,
  activation,
  functor,
  backward,
  with_derivative,
  dropout,
  quantize,
  quantize_mx,
  column_sums,
  row_statistics,
  layernorm,
  rmsnorm,
  layernorm_backward,
  rmsnorm_backward,
};

constexpr bool is_norm(Kind kind) { return kind >= Kind::layernorm; }

struct Step {
  Kind kind = Kind::activation;
  Algorithm algorithm = Algorithm::gelu_tanh;
  double alpha = 0;
  double beta = 0;
};

/// Whether the source is a matrix product, and which factor, if any, is the transpose of a stored matrix.
enum class Factors : std::uint8_t { none, plain, right_transposed, left_transposed };

struct Operation {
  std::string name;
  std::string group;
  std::vector<Step> steps;
  /// The activation is defined for positive inputs only.
  bool positive = false;
  Factors factors = Factors::none;

  [[nodiscard]] bool is_product() const { return factors != Factors::none; }
  [[nodiscard]] bool ends_in_norm() const { return !steps.empty() && is_norm(steps.back().kind); }
  [[nodiscard]] bool has(Kind kind) const;
  [[nodiscard]] std::vector<Slot> slots() const;
  /// Timed by the host's clock, beside an empty Kokkos kernel.
  [[nodiscard]] bool is_small_call() const { return name == "small_call"; }
};

inline constexpr float dropout_probability = 0.1F;
inline constexpr std::int64_t dropout_seed = 0x1234567890abcdef;
inline constexpr std::int64_t dropout_offset = 7;
inline constexpr double output_scale = 0.125;
inline constexpr int output_zero_point = -3;
inline constexpr double norm_epsilon = 1e-5;
inline constexpr std::int64_t mx_block_width = 32;

/// Brings an s32 accumulator, or a product of s8, down to the range of the other inputs.
constexpr double source_scale(DataType source) {
  if (source == DataType::s8) return 0x1p-16;
  return source == DataType::s32 ? 0x1p-10 : 0.5;
}

const std::vector<Operation>& all_operations();

/// The operation of that name, or the members of that group; `all` is every one. Empty if there is neither.
std::vector<const Operation*> find_operations(std::string_view name);

}  // namespace epifuse::bench
