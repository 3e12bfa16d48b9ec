#include <epifuse/ops/panel_run.hpp>

#include <algorithm>

#include <epifuse/ops/kokkos_kernels.hpp>

namespace epifuse::detail {
namespace {

/// With the scratch of either step these stay under 32 MB. Column sums take more scratch.
constexpr std::int64_t panel_bytes = 24 << 20;
constexpr std::int64_t summed_panel_bytes = 12 << 20;
constexpr std::int64_t ample_rows = 1024;

/// Parts start at a multiple of this, which keeps the factors aligned.
constexpr std::int64_t part_grain = 128;

std::int64_t aligned(std::int64_t bytes) { return divide_up(bytes, 256) * 256; }

std::int64_t matrix_bytes(const Product& product) { return product.m * product.n * size_of(product.c.type); }

std::int64_t part_bytes(const Product& product) {
  return product.parts == 1 ? 0 : aligned(product.parts * matrix_bytes(product));
}

}  // namespace

std::int64_t parts_to_fill(const Product& product, int side, std::int64_t tasks, std::int64_t least_depth) {
  return std::min(tasks / (divide_up(product.m, side) * divide_up(product.n, side)), product.k / least_depth);
}

template <class Space>
PanelRun<Space>::PanelRun(const Space& space, const Job& job, const Multiplier& multiplier,
                          const Options& stages)
    : space_(space),
      job_(job),
      multiplier_(multiplier),
      stages_(stages),
      panels_(
          job.call, job.outline, job.program,
          (job.program.column_sums > 0 ? summed_panel_bytes : panel_bytes) / size_of(job.outline.source.type),
          ample_rows),
      sums_start_(aligned(panels_.accumulator_bytes())),
      scratch_start_(sums_start_ + aligned(panels_.sum_bytes())) {
  UninitializedProgram room;
  auto scratch = static_cast<std::size_t>(panels_.finishing_bytes());
  // The route of a panel does not depend on where the workspace lies, as long as it is aligned.
  for (std::int64_t index = panels_.count() - 1; index >= 0; --index) {
    Matrices whole;
    const Product product = plan(index, nullptr, *room, whole);
    run_job(space, {job.call, job.outline, *room, stages_, job.specialization, &route_});
    scratch = std::max({scratch, route_.workspace_bytes,
                        static_cast<std::size_t>(part_bytes(product)) + multiplier.workspace_bytes(product)});
  }
  route_.workspace_bytes = static_cast<std::size_t>(scratch_start_) + scratch;
}

template <class Space>
Product PanelRun<Space>::plan(std::int64_t index, char* workspace, Program& program, Matrices& whole) const {
  Product product = panels_.plan(index, workspace, displaced(workspace, sums_start_), program);
  whole = product.c;
  if (job_.options.reproducible || product.batch_rank > 0 || product.c.type == DataType::s32) return product;
  const std::int64_t parts =
      std::min(multiplier_.parts_for(product), multiplier_scratch / matrix_bytes(product));
  if (parts < 2) return product;
  product.part_depth = divide_up(product.k, parts * part_grain) * part_grain;
  product.parts = divide_up(product.k, product.part_depth);
  if (product.parts > 1) product.c.data = displaced(workspace, scratch_start_);
  return product;
}

template <class Space>
void PanelRun<Space>::run(void* workspace) const {
  char* const start = static_cast<char*>(workspace);
  const Workspace scratch{start + scratch_start_,
                          route_.workspace_bytes - static_cast<std::size_t>(scratch_start_)};
  Options options = stages_;
  options.workspace = &scratch;
  UninitializedProgram room;
  for (std::int64_t index = 0; index < panels_.count(); ++index) {
    Matrices whole;
    const Product product = plan(index, start, *room, whole);
    multiplier_.multiply(product, start + scratch_start_ + part_bytes(product));
    if (product.parts > 1) {
      multiplier_.add_parts(
          ColumnSums::dense(product.c.data, product.parts, product.m * product.n, whole.type, whole.data));
    }
    run_job(space_, {job_.call, job_.outline, *room, options, job_.specialization, nullptr});
  }
  finish_sums(space_, job_, panels_, start + sums_start_, options);
}

#define EPIFUSE_ROW(Space) template class PanelRun<Space>;
EPIFUSE_SPACES(EPIFUSE_ROW)
#undef EPIFUSE_ROW

}  // namespace epifuse::detail
