// The choice of path on a host execution space, and the one place where host work is spread over threads.
#include <algorithm>
#include <vector>

#if defined(_OPENMP)
#include <omp.h>
#endif

#include <epifuse/backends/cpu/backend.hpp>
#include <epifuse/backends/cpu/boxes.hpp>
#include <epifuse/ops/dispatch.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>
#include <epifuse/ops/kokkos_product.hpp>

namespace epifuse::detail {
namespace {

template <class Space>
struct HostThreads {
  const Space& space;
  const Job& job;

  static int count([[maybe_unused]] const void* context) {
#if defined(_OPENMP)
    // Inside the user's own parallel region, each thread's call stays on that thread.
    if (omp_in_parallel() != 0) return 1;
#endif
#if defined(EPIFUSE_OWN_OPENMP)
    return omp_get_max_threads();
#elif defined(EPIFUSE_BACKEND_SERIAL)
    return 1;
#else
    return static_cast<const HostThreads*>(context)->space.concurrency();
#endif
  }

  static void spread(const void* context, std::int64_t tasks, cpu::Threads::Task task, const void* data) {
    if (count(context) == 1) {
      for (std::int64_t i = 0; i < tasks; ++i) task(data, i);
      return;
    }
#if defined(EPIFUSE_OWN_OPENMP)
#pragma omp parallel for schedule(static)
    for (std::int64_t i = 0; i < tasks; ++i) task(data, i);
#else
    const auto& threads = *static_cast<const HostThreads*>(context);
    using Policy = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t> >;
    Kokkos::parallel_for(threads.job.label() + " threads", Policy(threads.space, 0, tasks),
                         [=](std::int64_t i) { task(data, i); });
    wait_for_host_kernel(threads.space);
#endif
  }
};

/// A host call has finished when it returns, so each calling thread can keep one buffer for all of its calls.
void* host_workspace(const Job& job, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (void* given = job.given_workspace(bytes)) return given;
  struct alignas(16) Cell {
    char bytes[16];
  };
  thread_local std::vector<Cell> buffer;
  if (buffer.size() * sizeof(Cell) < bytes)
    buffer = std::vector<Cell>((bytes + sizeof(Cell) - 1) / sizeof(Cell));
  return buffer.data();
}

template <class Space>
void run_kokkos_kernel(const Space& space, const Job& job) {
  const KokkosKernel<Space> kernel = interpreting_kokkos_kernel<Space>(job.program);
  const std::size_t bytes = kokkos_workspace_bytes(job.program, kernel.tile, true);
  if (!job.options.configuration.empty() && job.options.configuration != "kokkos")
    job.refuse_configuration({"kokkos"});
  FullDescriptor descriptor;
  encode(job.program, {}, max_words, descriptor);
  if (job.route != nullptr) {
    *job.route = {Path::kokkos, "the options ask for the Kokkos kernel", "kokkos", {"kokkos"}, bytes};
    return;
  }
  kernel.launch(space, {job.label(), job.program, descriptor, nullptr, host_workspace(job, bytes)});
  wait_for_host_kernel(space);
}

template <class Space>
void run_in_panels(const Space& space, const Job& job, const Multiplier& multiplier) {
  const PanelRun<Space> panels(space, job, multiplier, job.options);
  if (job.route != nullptr) {
    *job.route = panels.route();
  } else {
    panels.run(host_workspace(job, panels.route().workspace_bytes));
  }
}

int choose_instruction_set(const Job& job) {
  const auto sets = cpu::instruction_sets();
  const std::string_view wanted = job.options.configuration;
  const auto chosen = wanted.empty() ? sets.begin() : std::find(sets.begin(), sets.end(), wanted);
  if (chosen == sets.end()) job.refuse_configuration({sets.begin(), sets.end()});
  return static_cast<int>(chosen - sets.begin());
}

Route fast_route(const char* reason, int instruction_set, std::size_t bytes) {
  const auto sets = cpu::instruction_sets();
  return {Path::fast, reason, sets[instruction_set], {sets.begin(), sets.end()}, bytes};
}

/// Calls `loops` with the threads of `space`.
template <class Space, class Loops>
void run_loops(const Space& space, const Job& job, const Loops& loops) {
  // The loops may run on the calling thread, so what was queued before them must have finished.
  wait_for_host_kernel(space);
  const ToolsScope scope(space, job);
  const HostThreads<Space> threads{space, job};
  loops(cpu::Threads{&threads, HostThreads<Space>::count, HostThreads<Space>::spread});
}

template <class Space>
class SimdMultiplier : public Multiplier {
 public:
  SimdMultiplier(const Space& space, const Job& job, int instruction_set)
      : space_(space), job_(job), instruction_set_(instruction_set) {}

  std::int64_t parts_for(const Product& product) const override {
    return parts_to_fill(product, 128, 64, 1024);
  }

  void multiply(const Product& product, void* /*workspace*/) const override {
    run_loops(space_, job_,
              [&](const cpu::Threads& threads) { cpu::multiply(product, instruction_set_, threads); });
  }

  // Not the Kokkos kernel, which may not start inside a user's parallel region.
  void add_parts(const ColumnSums& parts) const override {
    run_loops(space_, job_, [&](const cpu::Threads& threads) { cpu::add_parts(parts, threads); });
  }

 private:
  const Space& space_;
  const Job& job_;
  int instruction_set_;
};

/// The call has no stage, and its destination is a dense tensor of the sums' type.
bool only_stores_sums(const Job& job) {
  const Tensor* const y = job.outline.destination;
  if (job.program.count != 2 || y == nullptr || y->type != job.outline.source.type) return false;
  return y->strides == job.outline.source.strides ||
         (y->rank() == 2 && y->strides == Tensor::column_major(nullptr, y->type, y->shape).strides);
}

template <class Space>
void run_product(const Space& space, const Job& job, int instruction_set) {
  const SimdMultiplier<Space> multiplier(space, job, instruction_set);
  if (only_stores_sums(job)) {
    const auto factors = job.call.factors();
    const Product product = Product::of(factors[0].tensor, factors[1].tensor, *job.outline.destination);
    if (multiplier.parts_for(product) < 2) {
      if (job.route == nullptr) return multiplier.multiply(product, nullptr);
      *job.route = fast_route("the sums go straight to the destination", instruction_set, 0);
      return;
    }
  }
  const cpu::Boxes boxes(job.call, job.outline, job.program);
  if (!boxes.suit()) {
    run_in_panels(space, job, multiplier);
    if (job.route != nullptr) job.route->reason = "all threads multiply a panel, and the stages follow";
    return;
  }
  const Panels& panels = boxes.panels();
  const std::int64_t scratch_start = divide_up(panels.sum_bytes(), 16) * 16;
  const auto scratch_bytes =
      static_cast<std::size_t>(std::max(boxes.scratch_bytes(), panels.finishing_bytes()));
  const std::size_t bytes = static_cast<std::size_t>(scratch_start) + scratch_bytes;
  if (job.route != nullptr) {
    *job.route = fast_route("each thread multiplies and finishes rows in its cache", instruction_set, bytes);
    return;
  }
  char* const sums = static_cast<char*>(host_workspace(job, bytes));
  const Workspace scratch{sums + scratch_start, scratch_bytes};
  run_loops(space, job,
            [&](const cpu::Threads& threads) { boxes.run(instruction_set, threads, sums, scratch.data); });
  Options options = job.options;
  options.workspace = &scratch;
  finish_sums(space, job, panels, sums, options);
}

}  // namespace

template <class Space>
void run_on_host(const Space& space, const Job& job) {
  if (job.options.path == Path::kokkos) {
    if (job.program.multiplies()) return run_in_panels(space, job, KokkosMultiplier<Space>(space));
    return run_kokkos_kernel(space, job);
  }
  const int instruction_set = choose_instruction_set(job);
  if (job.program.multiplies()) return run_product(space, job, instruction_set);
  const std::size_t bytes = cpu::workspace_bytes(job.program);
  if (job.route != nullptr) {
    *job.route = fast_route("the SIMD loops take every call on the host", instruction_set, bytes);
    return;
  }
  void* const workspace = host_workspace(job, bytes);
  run_loops(space, job,
            [&](const cpu::Threads& threads) { cpu::run(job.program, instruction_set, threads, workspace); });
}

#define EPIFUSE_ROW(Space) template void run_on_host(const Space&, const Job&);
EPIFUSE_HOST_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
