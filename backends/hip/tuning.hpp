// Timing a call's candidates, for a Tuner.
#pragma once

#include <epifuse/backends/hip/candidates.hpp>
#include <epifuse/core/tuner.hpp>

namespace epifuse::detail::hip {

/// Calls with one key share a tuning result.
TuningKey tuning_key(const Program& program, const Candidate& usual, const Device& device);

/// Times the candidates on a cold cache, records the winner and returns it. The trials read the call's inputs
/// and write to scratch, and they block the calling thread. If there is no memory for them, returns `usual`.
Candidate tune(Tuner& tuner, const ChainKernels& chain, const Candidate& usual, const Launch& call);

}  // namespace epifuse::detail::hip
