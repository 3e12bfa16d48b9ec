// The kernel of any product that goes to memory. A block takes one box of the results of one matrix of the
// batch, or of one part of k. Neighbouring blocks share their rows of a.
#include <algorithm>

#include <epifuse/backends/hip/product/block_product.hpp>

namespace epifuse::detail::hip {
namespace {

template <class A, class B>
__global__ void EPIFUSE_LAUNCH_BOUNDS(max_threads, 128)
    tiled_kernel(EPIFUSE_KERNEL_ARGUMENT Product product, EPIFUSE_KERNEL_ARGUMENT TiledPlan plan,
                 std::int64_t first_block) {
  using Sum = Accumulator<A, B>;
  const BlockLayout& layout = plan.block;
  const std::int64_t number = first_block + blockIdx.x;
  const std::int64_t band = number / plan.column_tiles;
  const std::int64_t first_row = band % plan.row_tiles * layout.a.rows;
  const std::int64_t first_column = number % plan.column_tiles * layout.b.rows;
  const Product::One one = product.at(band / plan.row_tiles);
  constexpr std::int64_t size = sizeof(A);
  const BlockProduct<A, B> block{layout,
                                 displaced(product.a.data, one.a * size + first_row * layout.a.row_stride),
                                 displaced(product.b.data, one.b * size + first_column * layout.b.row_stride),
                                 at_most(product.m - first_row, layout.a.rows),
                                 at_most(product.n - first_column, layout.b.rows),
                                 one.k};
  const Matrices& c = product.c;
  Sum* const results =
      reinterpret_cast<Sum*>(c.data) + one.c + first_row * c.row_stride + first_column * c.column_stride;
  block.start(0, 0, true);
  block.finish([&]<int N>(int row, int column, const Sum(&values)[N]) {
    EPIFUSE_UNROLL
    for (int i = 0; i < N; ++i) {
      if (row < block.rows && column + i < block.columns)
        results[row * c.row_stride + (column + i) * c.column_stride] = values[i];
    }
  });
}

}  // namespace

void launch_tiled(const Product& product, bool tf32, const Device& device, Stream stream) {
  const void* kernel = nullptr;
  visit_factors(product.a.type, product.b.type,
                [&]<class A, class B>(A, B) { kernel = reinterpret_cast<const void*>(&tiled_kernel<A, B>); });
  const TiledPlan plan = plan_tiled(product, tf32, device);
  Grid grid = plan.grid;
  for (std::int64_t first = 0; first < plan.grid.blocks; first += grid.blocks) {
    grid.blocks = std::min(plan.grid.blocks - first, most_blocks(grid.threads));
    const void* arguments[] = {&product, &plan, &first};
    launch(kernel, false, grid, const_cast<void**>(arguments), stream);
  }
}

}  // namespace epifuse::detail::hip
