#include <epifuse/ops/gpu/multipliers.hpp>

#include <epifuse/backends/hip/product/plan.hpp>

namespace epifuse::detail {

using hip::blas::Gemm;

std::int64_t TiledMultiplier::parts_for(const Product& product) const {
  return parts_to_fill(product, 2 * hip::wave_columns, std::int64_t{4} * device_.multiprocessors, 512);
}

void TiledMultiplier::multiply(const Product& product, void* /*workspace*/) const {
  const ToolsScope scope(space_, job_);
  hip::launch_tiled(product, job_.options.tf32, device_, stream_of(space_));
}

Product BlasMultiplier::product_into(const Tensor& results) const {
  return Product::of(job_.call.factors()[0].tensor, job_.call.factors()[1].tensor, results);
}

bool BlasMultiplier::takes_job() const {
  // The library chooses its order of summation by the shape.
  return hip::blas::available && !job_.options.reproducible &&
         Gemm::of(product_into(job_.outline.source), false);
}

void BlasMultiplier::open() const {
  if constexpr (hip::blas::available) {
    if (hip::blas::open(device_of(space_))) Kokkos::push_finalize_hook(hip::blas::close);
  }
}

std::optional<Gemm> BlasMultiplier::whole_call() const {
  const Program& program = job_.program;
  const Tensor* const destination = job_.outline.destination;
  if (destination == nullptr || program.count > 3) return {};
  const DataType type = destination->type;
  const bool rounds = type != job_.outline.source.type;
  if (rounds && (type != job_.call.factors()[0].tensor.type || size_of(type) != 2)) return {};
  const Product product = product_into(*destination);
  auto gemm = Gemm::of(product, job_.options.tf32);
  if (!gemm || program.count == 2) return gemm;

  // The library adds a vector along the destination's contiguous direction. Some of its kernels round the
  // sums to the destination's type first.
  if (rounds) return {};
  const Step& step = program.step_array[1];
  const Operand& bias = step.operand;
  if (step.code != Code{Op::add, Input::tensor, type} || type == DataType::s32 || bias.nested ||
      program.geometry.orientation != Orientation::along || product.c.column_stride != 1 || product.m == 1 ||
      bias.inner_stride != 1 || bias.outer_stride != 0 ||
      reinterpret_cast<std::uintptr_t>(bias.data) % 16 != 0)
    return {};
  gemm->bias = bias.data;
  return gemm;
}

bool BlasMultiplier::try_multiply([[maybe_unused]] const Gemm& gemm, [[maybe_unused]] void* workspace) const {
  if constexpr (hip::blas::available) {
    const ToolsScope scope(space_, job_);
    return hip::blas::multiply(gemm, device_of(space_), stream_of(space_), workspace, multiplier_scratch);
  } else {
    return false;
  }
}

void BlasMultiplier::multiply(const Product& product, void* workspace) const {
  const auto gemm = Gemm::of(product, job_.options.tf32);
  if (!gemm || !try_multiply(*gemm, workspace)) TiledMultiplier::multiply(product, workspace);
}

}  // namespace epifuse::detail
