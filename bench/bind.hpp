// Binding a pipeline to a Kokkos execution space instance.
#pragma once

#include <epifuse/ops/run.hpp>

#include "machine.hpp"

namespace epifuse::bench {

/// `space` must outlive the result.
template <class Space, class P, class Destination>
Launch bind_to(const Space& space, const P& pipeline, const Destination& destination) {
  return {
      [&space, pipeline, destination](const Options& options) { run(space, pipeline, destination, options); },
      [&space, pipeline, destination](const Options& options) {
        return explain(space, pipeline, destination, options);
      }};
}

/// In GPU builds only.
std::optional<Launch> bind_typed_chain(const DefaultSpace& space, const Case& problem,
                                       const Buffers& buffers);

}  // namespace epifuse::bench
