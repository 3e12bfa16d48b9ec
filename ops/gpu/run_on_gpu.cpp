// The choice of path on a GPU. In order of preference: a HIP kernel compiled for the chain, the HIP
// interpreter, a Kokkos kernel compiled for the chain, the Kokkos interpreter.
#include <algorithm>

#include <epifuse/ops/gpu/gpu_job.hpp>

namespace epifuse::detail {
namespace {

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

const CompiledChain* find_precompiled(const Program& program) {
  const bool rows = program.geometry.orientation != Orientation::none;
  std::span<const CompiledChain> chains;
  visit_precompiled_type(program.step_array[0].code.type, [&]<DataType Type>() {
    chains = rows ? precompiled_norms<Type>() : precompiled_activations<Type>();
  });
  for (const auto list : {chains, precompiled_quantizations()}) {
    for (const CompiledChain& chain : list) {
      if (chain.wide == program.wide && matches(program, chain.slots)) return &chain;
    }
  }
  return nullptr;
}

class TensorJob : GpuJob {
 public:
  TensorJob(const DefaultSpace& space, const Job& job) : GpuJob(space, job) {
    const CompiledChain* const own = job.specialization.chain;
    if (functors_ != nullptr) {
      chains_[0] = own;
    } else {
      // A product's panel may order its axes otherwise than the call for which `own` was found.
      if (options_.specialize)
        chains_[0] = own != nullptr && matches(program_, own->slots) ? own : find_precompiled(program_);
      chains_[1] = program_.wide ? &interpreter<double>() : &interpreter<float>();
    }
  }

  void run() {
    for (const CompiledChain* chain : chains_) {
      if (chain == nullptr || options_.path == Path::kokkos) continue;
      if (const auto usual = default_candidate(*chain, program_, device_))
        return run_hip(*chain, *usual, kind_of(*chain));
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

  /// The chain's own kernels and the interpreter's; either may be missing.
  const CompiledChain* chains_[2] = {};
};

/// From this length on, packs save more than two small launches cost.
constexpr std::int64_t long_line = 1 << 22;
constexpr int widest_pack = 16;

/// Runs `count` elements of a program that has one line, from `first` on.
void run_part(const DefaultSpace& space, const Job& job, std::int64_t first, std::int64_t count,
              const Options& options) {
  if (count == 0) return;
  Program part = job.program;
  part.geometry.inner = count;
  for (Step& step : std::span(part.step_array, part.count)) {
    Operand& operand = step.operand;
    if (step.code.op == Op::dropout) {
      operand.first_index += first * operand.inner_stride;
    } else if (has_operand(step.code)) {
      operand.data =
          advanced(static_cast<char*>(operand.data), first, operand.inner_stride * size_of(step.code.type));
    }
  }
  TensorJob(space, {job.call, job.outline, part, options, job.specialization, job.route}).run();
}

/// A long line whose start or length does not suit packs leaves its two ends to launches of their own.
bool run_without_ends(const DefaultSpace& space, const Job& job) {
  const Geometry& geometry = job.program.geometry;
  if (geometry.orientation != Orientation::none || geometry.outer != 1 || geometry.inner < long_line)
    return false;
  const Step& lead = job.program.step_array[job.program.lead];
  const auto address = reinterpret_cast<std::uintptr_t>(lead.operand.data);
  const auto head = static_cast<std::int64_t>(-address % 16) / size_of(lead.code.type);
  const std::int64_t tail = (geometry.inner - head) % widest_pack;
  if (lead.operand.inner_stride != 1 || head + tail == 0) return false;
  // The middle goes first, since only it can be refused.
  run_part(space, job, head, geometry.inner - head - tail, job.options);
  if (job.route != nullptr) return true;
  const Options plain{.path = job.options.path, .specialize = job.options.specialize};
  run_part(space, job, 0, head, plain);
  run_part(space, job, geometry.inner - tail, tail, plain);
  return true;
}

}  // namespace

void run_on_gpu(const DefaultSpace& space, const Job& job) {
  if (job.program.multiplies()) return multiply_on_gpu(space, job);
  if (!run_without_ends(space, job)) TensorJob(space, job).run();
}

}  // namespace epifuse::detail
