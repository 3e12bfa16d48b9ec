// The launches of a pipeline with rows, and the two small kernels that finish its reductions.
#include <algorithm>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/core/tile/column_sums.hpp>

namespace epifuse::detail::hip {
namespace {

constexpr int finish_threads = 256;

/// Joins the values of 2^bits threads that lie `stride` apart, pairwise, into the first of them.
template <class T, class Join>
EPIFUSE_DEVICE T join_threads(T value, int member, int bits, int stride, const Join& join) {
  T* const values = dynamic_shared_memory<T>() + threadIdx.x;
  for (int half = 1 << bits >> 1; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) *values = value;
    __syncthreads();
    if (member < half) value = join(value, values[half * stride]);
  }
  return value;
}

/// Merges each row's chunks, with 2^bits neighbouring threads a row.
__global__ void __launch_bounds__(finish_threads)
    merge_kernel(const Moments* measured, Moments* merged, std::int64_t rows, std::int64_t chunks, int bits,
                 bool sums) {
  let_successor_start();
  await_predecessor();
  const std::int64_t row = (std::int64_t{blockIdx.x} * finish_threads + threadIdx.x) >> bits;
  const auto member = static_cast<int>(threadIdx.x & ((1U << bits) - 1));
  const auto join = [&](const Moments& a, const Moments& b) { return sums ? add_sums(a, b) : merge(a, b); };
  Moments total;
  for (std::int64_t chunk = member; row < rows && chunk < chunks; chunk += 1 << bits) {
    total = join(total, measured[row * chunks + chunk]);
  }
  total = join_threads(total, member, bits, 1, join);
  if (row < rows && member == 0) merged[row] = total;
}

/// Adds up the partial rows. Neighbouring threads take neighbouring columns, and 2^bits threads share a
/// column.
__global__ void __launch_bounds__(finish_threads)
    column_sums_kernel(EPIFUSE_KERNEL_ARGUMENT ColumnSums sums, int bits) {
  let_successor_start();
  await_predecessor();
  const int width = finish_threads >> bits;
  const std::int64_t index = std::int64_t{blockIdx.x} * width + threadIdx.x % width;
  const auto member = static_cast<int>(threadIdx.x / width);
  const bool inside = index < sums.count * sums.columns;
  double total = 0;
  constexpr int in_flight = 8;
  for (std::int64_t first = member; inside && first < sums.slots; first += in_flight << bits) {
    double values[in_flight];
    EPIFUSE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      const std::int64_t slot = first + (i << bits);
      values[i] = sums.partial(slot < sums.slots ? slot : first, index);
    }
    EPIFUSE_UNROLL
    for (int i = 0; i < in_flight; ++i) total += first + (i << bits) < sums.slots ? values[i] : 0;
  }
  total = join_threads(total, member, bits, width, [](double a, double b) { return a + b; });
  if (inside && member == 0) sums.finish(index, total);
}

template <class... Parameters>
void start(void (*kernel)(Parameters...), const Grid& grid, Stream stream,
           std::type_identity_t<Parameters>... values) {
  void* arguments[] = {static_cast<void*>(&values)...};
  launch(reinterpret_cast<const void*>(kernel), compiled_for_hopper, grid, arguments, stream);
}

/// Runs strips [layout.first_strip, layout.end_strip) with a block for each, in as many launches as that
/// takes.
void start_each_strip(const Kernel& kernel, const RowPlan& plan, RowLayout layout, const Launch& launch) {
  const std::int64_t chunks = layout.chunks.divisor;
  const std::int64_t end = layout.end_strip;
  Grid grid = plan.grid;
  for (; layout.first_strip < end; layout.first_strip = layout.end_strip) {
    const std::int64_t slots =
        std::min(divide_up(end - layout.first_strip, layout.panels), most_blocks(grid.threads) / chunks);
    layout.round = slots * layout.panels;
    layout.end_strip = std::min(end, layout.first_strip + layout.round);
    grid.blocks = slots * chunks;
    launch.start(kernel, grid, &layout);
  }
}

void measure_rows(const Kernel& kernel, const RowPlan& plan, Moments* merged, const Launch& launch) {
  const std::int64_t strip_rows = kernel.tile.rows() << plan.layout.side_bits;
  const std::int64_t strips = plan.layout.end_strip;
  const std::int64_t chunks = plan.layout.chunks.divisor;
  const bool sums = launch.program.step_array[launch.program.reduction].code.op == Op::project;
  RowLayout layout = plan.layout;
  layout.phase = RowLayout::Phase::measure;
  layout.column_sums = 0;
  layout.measured = merged + strips * strip_rows;
  for (; layout.first_strip < strips; layout.first_strip += plan.batch) {
    layout.end_strip = std::min(strips, layout.first_strip + plan.batch);
    start_each_strip(kernel, plan, layout, launch);
    const std::int64_t rows = (layout.end_strip - layout.first_strip) * strip_rows;
    const int bits = std::min(bits_for(divide_up(chunks, 4)), 8);
    start(merge_kernel,
          {divide_up(rows << bits, finish_threads), finish_threads, finish_threads * sizeof(Moments)},
          launch.stream, layout.measured, merged + layout.first_strip * strip_rows, rows, chunks, bits, sums);
  }
}

}  // namespace

void launch_rows(const Kernel& kernel, const RowPlan& plan, const Launch& launch) {
  const Program& program = launch.program;
  RowLayout layout = plan.layout;
  layout.partial_rows = launch.workspace;
  if (plan.two_reads) {
    auto* const merged =
        reinterpret_cast<Moments*>(static_cast<char*>(launch.workspace) + plan.partial_bytes);
    measure_rows(kernel, plan, merged, launch);
    layout.phase = RowLayout::Phase::apply;
    layout.merged = merged;
    layout.backwards = true;
  }
  if (program.column_sums == 0) {
    // When only statistics are wanted, the first chunk of each row stores them.
    const auto stores = [](const Step& step) { return stores_elements(step.code.op); };
    if (plan.two_reads && std::ranges::none_of(program.steps(), stores)) layout.chunks = Divider::by(1);
    start_each_strip(kernel, plan, layout, launch);
    return;
  }
  launch.start(kernel, plan.grid, &layout);
  finish_column_sums(plan.slots, launch);
}

void finish_column_sums(std::int64_t slots, const Launch& launch) {
  for (int first = 0; first < launch.program.column_sums; first += ColumnSums::batch) {
    const ColumnSums sums = ColumnSums::of(launch.program, first, slots, launch.workspace);
    const int bits = std::min(bits_for(divide_up(slots, 8)), 6);
    start(column_sums_kernel,
          {divide_up(sums.count * sums.columns << bits, finish_threads), finish_threads,
           finish_threads * sizeof(double)},
          launch.stream, sums, bits);
  }
}

}  // namespace epifuse::detail::hip
