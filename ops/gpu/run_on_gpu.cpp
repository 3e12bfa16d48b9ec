// The choice of path on a GPU. In order of preference: a HIP kernel compiled for the chain, the HIP
// interpreter, a Kokkos kernel compiled for the chain, the Kokkos interpreter.
#include <algorithm>

#include <epifuse/backends/hip/tuning.hpp>
#include <epifuse/ops/dispatch.hpp>
#include <epifuse/ops/gpu/kernel_table.hpp>
#include <epifuse/ops/gpu/scratch.hpp>

namespace epifuse::detail {
namespace {

using hip::Candidate;

template <class Real>
const CompiledChain& interpreter() {
  static const CompiledChain table = [] {
    CompiledChain all{{{}, sizeof(Real) == 8, max_words, {}}, {}};
    for (const auto kernels :
         {hip::interpreting_map_kernels<Real>(), hip::interpreting_row_kernels<Real>()}) {
      all.kernels.insert(all.kernels.end(), kernels.begin(), kernels.end());
    }
    for (const auto orientation : {Orientation::none, Orientation::along, Orientation::across}) {
      all.kokkos.push_back(interpreting_kokkos_kernel<DefaultSpace, Real>(orientation));
    }
    return all;
  }();
  return table;
}

template <DataType Type>
std::span<const CompiledChain> precompiled(bool rows) {
  return rows ? precompiled_norms<Type>() : precompiled_activations<Type>();
}

const CompiledChain* find_precompiled(const Program& program) {
  const bool rows = program.geometry.orientation != Orientation::none;
  const DataType type = program.step_array[0].code.type;
  std::span<const CompiledChain> chains;
  if (type == DataType::f16) chains = precompiled<DataType::f16>(rows);
  if (type == DataType::bf16) chains = precompiled<DataType::bf16>(rows);
  if (type == DataType::f32) chains = precompiled<DataType::f32>(rows);
  if (type == DataType::f64) chains = precompiled<DataType::f64>(rows);
  const auto found = std::ranges::find_if(chains, [&](const CompiledChain& chain) {
    return chain.wide == program.wide && matches(program, chain.slots);
  });
  return found != chains.end() ? &*found : nullptr;
}

class GpuJob {
 public:
  GpuJob(const DefaultSpace& space, const Job& job)
      : space_(space),
        job_(job),
        program_(job.program),
        options_(job.options),
        device_(hip::use_device(device_of(space))) {
    const auto is_functor = [](const Step& step) { return step.code.transform == Transform::functor; };
    const CompiledChain* const own = job.specialization.chain;
    if (std::ranges::any_of(program_.steps(), is_functor)) {
      if (own == nullptr) {
        job.call.refuse(
            "on a GPU a functor needs a pipeline built with | from Views, with no Chain, Tensor or other "
            "run-time stage");
      }
      chains_[0] = own;
      functors_ = job.specialization.functors;
    } else {
      if (options_.specialize) chains_[0] = own != nullptr ? own : find_precompiled(program_);
      chains_[1] = program_.wide ? &interpreter<double>() : &interpreter<float>();
    }
  }

  void run() {
    for (const CompiledChain* chain : chains_) {
      if (chain == nullptr || options_.path == Path::kokkos) continue;
      if (const auto usual = default_candidate(*chain, program_, device_)) return run_hip(*chain, *usual);
    }
    if (options_.path == Path::fast)
      job_.call.refuse(std::string("the fast path cannot take this call: ") + hip_refusal());
    for (const CompiledChain* chain : chains_) {
      if (chain == nullptr) continue;
      for (const auto& kernel : chain->kokkos) {
        if (fits(program_, chain->slots, kernel.tile, device_.wave)) return run_kokkos(*chain, kernel);
      }
    }
  }

 private:
  static const char* hip_refusal() { return "its column sums do not fit in shared memory"; }

  static const char* kind_of(const CompiledChain& chain) {
    return chain.slots.empty() ? "the chain is interpreted" : "the kernel is compiled for this chain";
  }

  void* workspace(std::size_t bytes) {
    if (bytes == 0) return nullptr;
    if (void* given = job_.given_workspace(bytes)) return given;
    if (hip::is_capturing(stream_of(space_))) {
      job_.call.refuse("under graph capture this call needs a workspace of " + std::to_string(bytes) +
                       " bytes; pass one from make_workspace in Options::workspace");
    }
    kept_ = kept_workspace(space_, bytes);
    return kept_.data;
  }

  /// The candidate that the options name, or that the tuner knows and that fits.
  std::optional<Candidate> settled_candidate(const CompiledChain& chain, const Candidate& usual) const {
    if (!options_.configuration.empty()) {
      const auto named = find_candidate(chain, program_, device_, usual, options_.configuration);
      if (!named) job_.refuse_configuration(candidate_names(chain, usual));
      return named;
    }
    if (options_.tuner == nullptr) return usual;
    const auto known = options_.tuner->find(tuning_key(program_, usual, device_));
    return known ? find_candidate(chain, program_, device_, usual, *known) : std::nullopt;
  }

  std::vector<std::string> candidate_names(const CompiledChain& chain, const Candidate& usual) const {
    std::vector<std::string> names;
    for (const Candidate& candidate : all_candidates(chain, program_, device_, usual))
      names.push_back(candidate.name());
    return names;
  }

  void run_hip(const CompiledChain& chain, const Candidate& usual) {
    std::optional<Candidate> chosen = settled_candidate(chain, usual);
    FullDescriptor descriptor;
    encode(program_, chain.slots, chain.words, descriptor);
    if (job_.route != nullptr) {
      std::string reason = kind_of(chain);
      if (usual.plan.two_reads) reason += "; a row is too long to stay on chip, and is read twice";
      *job_.route = {Path::fast, reason, chosen.value_or(usual).name(), candidate_names(chain, usual),
                     usual.plan.workspace_bytes};
      return;
    }
    const hip::Launch launch{program_, descriptor,        functors_,
                             device_,  stream_of(space_), workspace(usual.plan.workspace_bytes)};
    if (!chosen)
      chosen = hip::is_capturing(launch.stream) ? usual : tune(*options_.tuner, chain, usual, launch);
    const ToolsScope scope(space_, job_);
    chosen->launch(launch);
  }

  void run_kokkos(const CompiledChain& chain, const KokkosKernel<DefaultSpace>& kernel) {
    if (!options_.configuration.empty() && options_.configuration != "kokkos")
      job_.refuse_configuration({"kokkos"});
    const std::size_t bytes = kokkos_workspace_bytes(program_, kernel.tile, false);
    FullDescriptor descriptor;
    encode(program_, chain.slots, chain.words, descriptor);
    if (job_.route != nullptr) {
      const std::string why =
          options_.path == Path::kokkos ? "the options ask for the Kokkos kernel" : hip_refusal();
      *job_.route = {Path::kokkos, why + "; " + kind_of(chain), "kokkos", {"kokkos"}, bytes};
      return;
    }
    kernel.launch(space_, {job_.label(), program_, descriptor, functors_, workspace(bytes)});
    hip::check(EPIFUSE_GPU(PeekAtLastError)(), "launching a Kokkos kernel");
  }

  const DefaultSpace& space_;
  const Job& job_;
  const Program& program_;
  const Options& options_;
  const hip::Device& device_;
  /// The chain's own kernels and the interpreter's; either may be missing.
  const CompiledChain* chains_[2] = {};
  const void* functors_ = nullptr;
  Workspace kept_;
};

}  // namespace

void run_on_gpu(const DefaultSpace& space, const Job& job) { GpuJob(space, job).run(); }

}  // namespace epifuse::detail
