#include "interfaces.hpp"

namespace epifuse::bench {
namespace {

std::optional<Sample> sample_of(const Case& problem) {
  if (problem.type != DataType::f32 || problem.shape.rank != 2 || !problem.is_dense()) return {};
  const Operation& operation = *problem.operation;
  if (operation.name == "bias_gelu" || operation.is_small_call()) return sample_bias_gelu;
  if (operation.name == "layernorm") return sample_layernorm;
  if (operation.name == "gemm_layernorm") return sample_gemm_layernorm;
  return {};
}

void check(int status) {
  if (status != EPIFUSE_SUCCESS) throw std::runtime_error(epifuse_error_message());
}

}  // namespace

Launch Interfaces::bind(Variant variant, const Case& problem, const Buffers& buffers) {
  const Operation& operation = *problem.operation;
  const std::optional<Sample> sample = sample_of(problem);
  switch (variant) {
    case Variant::chain:
    case Variant::interpreted: break;
    case Variant::automatic:
    case Variant::kokkos:
      if (sample && operation.is_small_call()) return machine_.bind_views(Variant::named, *sample, buffers);
      if (auto typed = machine_.bind_typed(problem, buffers)) return *std::move(typed);
      break;
    default:
      if (!sample) throw Unsupported("it runs bias_gelu, layernorm and gemm_layernorm on dense f32 matrices");
      if (variant == Variant::pipe || variant == Variant::named)
        return machine_.bind_views(variant, *sample, buffers);
      return bind_foreign(variant, *sample, problem, buffers);
  }
  if (operation.has(Kind::functor) && machine_.memory() == Memory::device)
    throw Unsupported("a functor needs a typed chain, which is built for f16 and f32 matrices");
  return machine_.bind(operation, buffers);
}

Launch Interfaces::bind_foreign(Variant variant, Sample sample, const Case& problem, const Buffers& buffers) {
  const bool on_device = machine_.memory() == Memory::device;
  if (on_device && !stream_) {
    epifuse_stream* wrapped = nullptr;
    check(epifuse_stream_wrap(machine_.native_stream(), &wrapped));
    stream_ = {wrapped, epifuse_stream_destroy};
  }
  const SampleCall call{.x = buffers[Slot::source].data,
                        .w = buffers[Slot::weights].data,
                        .bias = buffers[Slot::bias].data,
                        .skip = buffers[Slot::other].data,
                        .gamma = buffers[Slot::gamma].data,
                        .beta = buffers[Slot::beta].data,
                        .y = buffers[Slot::destination].data,
                        .rows = problem.rows(),
                        .columns = problem.columns(),
                        .depth = buffers[Slot::source].shape[1],
                        .epsilon = norm_epsilon,
                        .sample = sample,
                        .memory = on_device ? EPIFUSE_DEVICE_MEMORY : EPIFUSE_HOST_MEMORY,
                        .row_major = problem.layout == Layout::right};
  auto* run_sample = run_sample_in_c;
  if constexpr (EPIFUSE_BENCH_FORTRAN) {
    if (variant == Variant::fortran) run_sample = run_sample_in_fortran;
  }
  Launch launch = machine_.bind(*problem.operation, buffers);
  launch.run = [call, run_sample, stream = stream_.get()](const Options& options) {
    epifuse_options given{};
    given.stream = stream;
    if (options.workspace != nullptr) {
      given.workspace = options.workspace->data;
      given.workspace_bytes = options.workspace->bytes;
    }
    check(run_sample(&call, &given));
  };
  return launch;
}

}  // namespace epifuse::bench
