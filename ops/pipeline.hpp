// Joining a source and stages: with `|`, or as a list built at run time.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <epifuse/ops/matmul.hpp>
#include <epifuse/ops/nodes.hpp>

namespace epifuse {

/// A source and its stages. It holds on to its Views, so it can be stored and run many times.
template <SourceLike Source, Stage Stages, bool FullGrid = false>
struct Pipeline {
  Source source;
  Stages stages;
};

template <SourceLike Source, Stage Next>
Pipeline<Source, Next> operator|(const Source& source, Next next) {
  return {source, std::move(next)};
}

template <Stage First, Stage Next>
detail::StageSequence<First, Next> operator|(First first, Next next) {
  return {{{std::move(first), std::move(next)}}, {}};
}

template <class Source, class Stages, Stage Next>
auto operator|(Pipeline<Source, Stages> pipeline, Next next) {
  return Pipeline<Source, detail::StageSequence<Stages, Next>>{std::move(pipeline.source),
                                                               std::move(pipeline.stages) | std::move(next)};
}

/// The same pipeline, compiled for GPUs at every pack width, so that a Tuner has the full grid to choose
/// from.
template <class Source, class Stages>
Pipeline<Source, Stages, true> tunable(Pipeline<Source, Stages> pipeline) {
  return {std::move(pipeline.source), std::move(pipeline.stages)};
}

/// Stages listed at run time; itself a stage, as in `x | chain`. Its kernels are precompiled. It holds on to
/// its Views, and copies are cheap and independent.
class Chain : public StageTag {
 public:
  template <Stage Next>
  Chain& push_back(Next next) {
    auto longer = std::make_shared<List>(*list_);
    longer->emplace_back([held = std::move(next)](detail::Call& call) { held.describe(call); });
    list_ = std::move(longer);
    return *this;
  }

  void describe(detail::Call& call) const {
    for (const auto& entry : *list_) entry(call);
  }

  static constexpr bool is_static = false;
  static constexpr bool wide = false;
  template <int SourceRank, DataType Destination>
  using Slots = detail::Signature<>;
  /// The memory of a chain's Views is checked when it runs.
  template <template <class> class Test>
  static constexpr bool memory_passes = true;

 private:
  using List = std::vector<std::function<void(detail::Call&)>>;
  std::shared_ptr<const List> list_ = std::make_shared<List>();
};

namespace detail {

/// A source alone is a pipeline too: running it copies and converts.
template <SourceLike Source>
Pipeline<Source, StageSequence<>> as_pipeline(const Source& source) {
  return {source, {}};
}

template <class Source, class Stages, bool FullGrid>
const auto& as_pipeline(const Pipeline<Source, Stages, FullGrid>& pipeline) {
  return pipeline;
}

template <class Source, class Stages, bool FullGrid, OptionalTensor Destination>
void describe_call(const Pipeline<Source, Stages, FullGrid>& pipeline, const Destination& destination,
                   Call& call) {
  static_assert(Traits<Destination>::writable, "epifuse: the destination must not be a View of const");
  describe_source(pipeline.source, call);
  pipeline.stages.describe(call);
  if constexpr (TensorLike<Destination>) {
    if constexpr (std::is_same_v<Destination, Tensor>) {
      if (!destination.present()) return;
    }
    call.begin_destination();
    Request& request = call.add({.op = Op::store});
    request.argument = "the destination";
    request.role = Role::full;
    describe(destination, request.tensor);
  }
}

}  // namespace detail

/// A pipeline, or a source alone.
template <class T>
concept Runnable = requires(const T& value) { detail::as_pipeline(value); };

}  // namespace epifuse
