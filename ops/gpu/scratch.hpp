#pragma once

#include <epifuse/ops/kokkos_compat.hpp>
#include <epifuse/ops/options.hpp>

namespace epifuse::detail {

/// The buffer kept for the calling thread's work on this instance's stream, grown to at least `bytes`. Stream
/// order keeps that thread's calls apart. Kokkos::finalize frees all of them.
Workspace kept_workspace(const DefaultSpace& space, std::size_t bytes);

}  // namespace epifuse::detail
