// How a call runs, as opposed to what it computes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace epifuse {

class Tuner;

enum class Path : std::uint8_t {
  automatic,  // the fast path if it can take the call, else the Kokkos kernel
  kokkos,     // the Kokkos kernel, which takes every call
  fast,       // Highway on a CPU, the HIP kernels on a GPU; asked for by name, it throws if it cannot
};

/// Scratch memory that the execution space can reach, aligned to 16 bytes. One call at a time may use it.
/// `make_workspace` allocates one.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
  std::shared_ptr<void> owner = {};
};

struct Options {
  Path path = Path::automatic;
  /// One of `Route::candidates`: an instruction set on a CPU, a kernel's shape on a GPU. Empty for the
  /// default.
  std::string_view configuration = {};
  /// Without one, a call that needs scratch uses a buffer that is kept for its execution space instance.
  const Workspace* workspace = nullptr;
  /// With one, a GPU call times its candidates the first time, and uses the winner from then on.
  Tuner* tuner = nullptr;
  /// A row's bits do not depend on the number of rows, its position, its alignment or the layout.
  bool reproducible = false;
  /// False runs a GPU call on the kernels that interpret any chain, even if one was compiled for this chain.
  bool specialize = true;
  /// A product of f32 factors may round them to TF32, which is faster on some GPUs.
  bool tf32 = false;
};

/// What `explain` says a call would do.
struct Route {
  /// `kokkos` or `fast`.
  Path path = Path::kokkos;
  std::string reason;
  std::string configuration;
  /// Every configuration that fits the call, the default first.
  std::vector<std::string> candidates;
  std::size_t workspace_bytes = 0;
};

}  // namespace epifuse
