// Binding a pipeline to a Kokkos execution space instance.
#pragma once

#include <epifuse/ops/run.hpp>

#include "machine.hpp"

namespace epifuse::bench {

/// `pipeline()` is evaluated at each call. `space` must outlive the result.
template <class Space, class MakePipeline, class Destination>
Launch bind_made(const Space& space, const MakePipeline& pipeline, const Destination& destination) {
  return {[&space, pipeline, destination](const Options& options) {
            run(space, pipeline(), destination, options);
          },
          [&space, pipeline, destination](const Options& options) {
            return explain(space, pipeline(), destination, options);
          }};
}

template <class Space, class P, class Destination>
Launch bind_to(const Space& space, const P& pipeline, const Destination& destination) {
  return bind_made(space, [pipeline]() -> const P& { return pipeline; }, destination);
}

template <class T, class Space>
auto matrix_view(const Tensor& tensor) {
  const Kokkos::LayoutStride layout(tensor.shape[0], tensor.strides[0], tensor.shape[1], tensor.strides[1]);
  return Kokkos::View<T**, Kokkos::LayoutStride, typename Space::memory_space>(static_cast<T*>(tensor.data),
                                                                               layout);
}

template <class T, class Space>
auto vector_view(const Tensor& tensor) {
  return Kokkos::View<T*, typename Space::memory_space>(static_cast<T*>(tensor.data), tensor.shape[0]);
}

/// In GPU builds only.
std::optional<Launch> bind_typed_chain(const DefaultSpace& space, const Case& problem,
                                       const Buffers& buffers);

}  // namespace epifuse::bench
