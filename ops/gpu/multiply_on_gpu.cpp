// The choice of path for a product on a GPU. A layer takes the warpgroup kernel where that fits, or else the
// fused kernel if it is narrow. Any other product goes through a buffer (ops/panel_run.hpp), which the
// platform's GEMM, the tiled kernel or the Kokkos kernel fills.
#include <algorithm>

#include <epifuse/ops/gpu/gpu_job.hpp>
#include <epifuse/ops/gpu/multipliers.hpp>
#include <epifuse/ops/gpu/warpgroup/kernels.hpp>
#include <epifuse/ops/kokkos_product.hpp>

namespace epifuse::detail {
namespace {

constexpr std::string_view blas_name = "blas";
constexpr std::string_view tiles_name = "tiles";
constexpr std::string_view warpgroups_name = "warpgroups";
constexpr const char* one_kernel = "one kernel multiplies and runs the stages";

class ProductJob : GpuJob {
 public:
  ProductJob(const DefaultSpace& space, const Job& job) : GpuJob(space, job), blas_(space, job, device_) {
    const Specialization& own = job.specialization;
    // Only the arithmetic of a bare integer product is not settled by its types.
    if (functors_ != nullptr ||
        (options_.specialize && own.chain != nullptr && own.chain->wide == program_.wide)) {
      kernels_ = own;
    } else if (options_.specialize) {
      kernels_ = find_precompiled();
    }
  }

  void run() {
    if (options_.path == Path::kokkos)
      return run_panels(KokkosMultiplier<DefaultSpace>(space_), options_, {});
    const auto layer = hip::LayerProduct::of(job_.call, program_, options_.tf32);
    choose_fused(layer);
    if (layer && options_.specialize) choose_warpgroups(*layer);
    std::string_view choice = options_.configuration;
    if (choice.empty()) {
      choice = usual_way();
    } else if (const auto names = candidates(); std::ranges::find(names, choice) == names.end()) {
      job_.refuse_configuration(names);
    }
    Options stages = options_;
    stages.configuration = {};
    stages.tuner = nullptr;
    if (choice == warpgroups_name) {
      run_warpgroups();
    } else if (choice == blas_name) {
      run_blas(stages);
    } else if (choice == tiles_name) {
      run_panels(TiledMultiplier(space_, job_, device_), stages, tiles_name);
    } else {
      run_hip(*kernels_.fused, fused_.value(), one_kernel);
    }
    if (job_.route != nullptr) job_.route->candidates = candidates();
  }

 private:
  DataType factor_type() const { return job_.call.factors()[0].tensor.type; }
  bool both_s8() const {
    return factor_type() == DataType::s8 && job_.call.factors()[1].tensor.type == DataType::s8;
  }

  Specialization find_precompiled() const {
    Specialization found;
    visit_precompiled_type(factor_type(), [&]<DataType Type>() {
      const ProductChains& chains = precompiled_products<Type>();
      found = {job_.outline.row_axis < 0 ? &chains.map : &chains.rows, nullptr, &chains.fused};
    });
    if (both_s8()) found.fused = &precompiled_quantized_layer();
    const bool fits =
        found.fused != nullptr && found.fused->wide == program_.wide && matches(program_, found.fused->slots);
    return fits ? found : Specialization{};
  }

  void choose_warpgroups([[maybe_unused]] const hip::LayerProduct& layer) {
    if constexpr (hip::has_warpgroup_kernels) {
      const hip::WarpgroupKernels* kernels = nullptr;
      visit_precompiled_type(factor_type(),
                             [&]<DataType Type>() { kernels = &precompiled_warpgroups<Type>(); });
      if (both_s8()) kernels = &precompiled_warpgroups<DataType::s8>();
      // They have no TF32.
      if (kernels == nullptr || (layer.tf32 && factor_type() == DataType::f32)) return;
      if (program_.wide == (factor_type() == DataType::f64) && matches(program_, kernels->slots))
        warpgroups_ = plan_warpgroups(program_, *kernels, layer, device_);
    }
  }

  void choose_fused(const std::optional<hip::LayerProduct>& product) {
    if (!product || program_.geometry.columns() > narrow_columns) {
      not_fused_ = "it is not a layer of up to 256 columns with one b and evenly spaced rows";
    } else if (kernels_.fused == nullptr) {
      not_fused_ = "no kernel is compiled for this chain";
    } else if (fused_ = default_candidate(*kernels_.fused, program_, device_, &*product); !fused_) {
      not_fused_ = "no fused kernel fits the operands and the shared memory";
    }
  }

  bool suit_warpgroups() const {
    // The fused kernel has narrower tiles.
    if (fused_ && program_.geometry.columns() <= hip::wave_columns) return false;
    if (program_.geometry.columns() <= narrow_columns && warpgroups_->workspace_bytes == 0) return true;
    // The other ways have smaller tiles for few rows, and split a long k.
    if (2 * warpgroups_->grid.blocks < device_.multiprocessors) return false;
    return !blas_.takes_job() || (size_of(factor_type()) <= 2 && !blas_.whole_call());
  }

  /// A small result of a k that can be shared by the whole device. cuBLASLt's choice may leave it to one
  /// block, which takes 500 times as long and gathers more error. It is relied on only for 16-bit factors in
  /// packs.
  bool is_one_long_sum() const {
    const auto factors = job_.call.factors();
    const Product product = Product::of(factors[0].tensor, factors[1].tensor, job_.outline.source);
    const auto in_packs = [](const Matrices& factor) {
      return hip::common_alignment(factor.data, 2 * std::max(factor.row_stride, factor.column_stride)) == 16;
    };
    const int size = size_of(factor_type());
    if (size == 1 || (size == 2 && in_packs(product.a) && in_packs(product.b))) return false;
    return product.batch_rank == 0 &&
           TiledMultiplier(space_, job_, device_).parts_for(product) >= device_.multiprocessors;
  }

  /// Empty for the fused kernel.
  std::string_view usual_way() const {
    if (warpgroups_ && suit_warpgroups()) return warpgroups_name;
    if (fused_ && (fused_->fused->layout.block.resident || options_.reproducible)) return {};
    // Each block would copy all of b for a few rows, and few rows would leave most of the device idle.
    if (blas_.takes_job() && !is_one_long_sum()) return blas_name;
    return fused_ && fused_->plan.grid.blocks >= device_.multiprocessors ? std::string_view{} : tiles_name;
  }

  std::vector<std::string> candidates() const {
    std::vector<std::string> names;
    if (fused_) names = candidate_names(*kernels_.fused, *fused_);
    if (warpgroups_) names.emplace_back(warpgroups_name);
    if (blas_.takes_job()) names.emplace_back(blas_name);
    names.emplace_back(tiles_name);
    if (const auto usual = std::ranges::find(names, usual_way()); usual != names.end())
      std::rotate(names.begin(), usual, usual + 1);
    return names;
  }

  void run_warpgroups() {
    if constexpr (hip::has_warpgroup_kernels) {
      const hip::WarpgroupPlan& plan = warpgroups_.value();
      if (job_.route != nullptr) {
        *job_.route = {Path::fast, one_kernel, std::string(warpgroups_name), {}, plan.workspace_bytes};
        return;
      }
      FullDescriptor descriptor;
      encode(program_, plan.kernels->slots, plan.kernels->words, descriptor);
      void* const scratch = workspace(plan.workspace_bytes);
      const ToolsScope scope(space_, job_);
      launch_warpgroups(plan, {program_, descriptor, nullptr, device_, stream_of(space_), scratch});
    }
  }

  void run_blas(const Options& stages) {
    blas_.open();
    const auto whole = blas_.whole_call();
    run_panels(blas_, stages, blas_name, whole);
    if (whole && job_.route != nullptr) job_.route->reason = "the platform's GEMM writes the destination";
  }

  /// Tries `whole` first. The workspace is sized for panels all the same, as the library may have no kernel.
  void run_panels(const Multiplier& multiplier, const Options& stages, std::string_view name,
                  const std::optional<hip::blas::Gemm>& whole = {}) {
    const Job job{job_.call, job_.outline, program_, options_, kernels_, nullptr};
    const PanelRun<DefaultSpace> panels(space_, job, multiplier, stages);
    if (job_.route == nullptr) {
      void* const scratch = workspace(panels.route().workspace_bytes);
      if (!whole || !blas_.try_multiply(*whole, scratch)) panels.run(scratch);
      return;
    }
    Route& route = *job_.route = panels.route();
    if (name.empty()) return;
    route.path = Path::fast;
    route.configuration = name;
    route.reason = std::string("the product goes through a buffer, since ") +
                   (!options_.configuration.empty() ? "the options ask for that" : not_fused_) + "; then " +
                   route.reason;
  }

  BlasMultiplier blas_;
  Specialization kernels_;
  std::optional<hip::Candidate> fused_;
  std::optional<hip::WarpgroupPlan> warpgroups_;
  const char* not_fused_ = "b does not fit in shared memory";
};

}  // namespace

void multiply_on_gpu(const DefaultSpace& space, const Job& job) { ProductJob(space, job).run(); }

}  // namespace epifuse::detail
