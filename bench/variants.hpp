// The ways in which a case can be run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <epifuse/core/tensor.hpp>

namespace epifuse::bench {

enum class Variant : std::uint8_t {
  automatic,  // epifuse's paths
  kokkos,
  interpreted,
  pipe,  // its interfaces
  named,
  chain,
  c,
  fortran,
  onednn,  // other code
  cublaslt,
  cudnn,
  split,
  unfused,
  empty,
};

constexpr bool is_path(Variant variant) { return variant < Variant::pipe; }
constexpr bool is_epifuse(Variant variant) { return variant < Variant::onednn; }

const char* name(Variant variant);

/// The variant of that name, or those members of that group which this build can run in that memory. Throws
/// std::invalid_argument if there is neither, or if the variant cannot run.
std::vector<Variant> find_variants(const std::string& word, Memory memory);

}  // namespace epifuse::bench
