#include <epifuse/ops/gpu/gpu_job.hpp>

#include <algorithm>

#include <epifuse/backends/hip/tuning.hpp>
#include <epifuse/ops/gpu/scratch.hpp>

namespace epifuse::detail {

using hip::Candidate;

GpuJob::GpuJob(const DefaultSpace& space, const Job& job)
    : space_(space),
      job_(job),
      program_(job.program),
      options_(job.options),
      device_(hip::use_device(device_of(space))) {
  const auto is_functor = [](const Step& step) { return step.code.transform == Transform::functor; };
  if (std::ranges::none_of(program_.steps(), is_functor)) return;
  if (job.specialization.chain == nullptr) {
    job.call.refuse(
        "on a GPU a functor needs a pipeline built with | from Views, with no Chain, Tensor or other "
        "run-time stage");
  }
  functors_ = job.specialization.functors;
}

void* GpuJob::workspace(std::size_t bytes) {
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
std::optional<Candidate> GpuJob::settled_candidate(const CompiledChain& chain, const Candidate& usual) const {
  if (!options_.configuration.empty()) {
    const auto named = find_candidate(chain, program_, device_, usual, options_.configuration);
    if (!named) job_.refuse_configuration(candidate_names(chain, usual));
    return named;
  }
  if (options_.tuner == nullptr || !usual.is_tunable()) return usual;
  const auto known = options_.tuner->find(tuning_key(program_, usual, device_));
  return known ? find_candidate(chain, program_, device_, usual, *known) : std::nullopt;
}

std::vector<std::string> GpuJob::candidate_names(const CompiledChain& chain, const Candidate& usual) const {
  std::vector<std::string> names;
  for (const Candidate& candidate : all_candidates(chain, program_, device_, usual))
    names.push_back(candidate.name());
  return names;
}

void GpuJob::run_hip(const CompiledChain& chain, const Candidate& usual, const char* reason) {
  std::optional<Candidate> chosen = settled_candidate(chain, usual);
  FullDescriptor descriptor;
  encode(program_, chain.slots, chain.words, descriptor);
  const hip::RowPlan& plan = (chosen ? *chosen : usual).plan;
  if (job_.route != nullptr) {
    *job_.route = {Path::fast, reason, chosen.value_or(usual).name(), candidate_names(chain, usual),
                   plan.workspace_bytes};
    if (plan.two_reads) job_.route->reason += "; a row is too long to stay on chip, and is read twice";
    return;
  }
  const hip::Launch launch{program_, descriptor,        functors_,
                           device_,  stream_of(space_), workspace(plan.workspace_bytes)};
  if (!chosen)
    chosen = hip::is_capturing(launch.stream) ? usual : tune(*options_.tuner, chain, usual, launch);
  const ToolsScope scope(space_, job_);
  chosen->launch(launch);
}

}  // namespace epifuse::detail
