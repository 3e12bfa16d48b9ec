// Preparing, checking and timing one variant of one case.
#pragma once

#include <map>

#include "arena.hpp"
#include "interfaces/interfaces.hpp"
#include "peers/peers.hpp"
#include "settings.hpp"

namespace epifuse::bench {

struct Trial {
  Case problem;
  Variant variant = Variant::automatic;
  /// In a sweep: a candidate's name, or `tuned`. Empty for the static choice.
  std::string configuration = {};
};

inline constexpr const char* tuned_configuration = "tuned";

/// About a millisecond of calls, ready to be timed.
struct Batch {
  /// Keeps alive what the calls own, such as a peer's scratch, which a captured graph does not.
  Calls recorded;
  Replay replay;
  std::size_t calls = 0;
  /// What one replay took in a first trial.
  double pilot_seconds = 0;
  std::string configuration = {};
  std::size_t scratch_bytes = 0;

  /// The median over as many replays as fit in `seconds`, and at least `least`.
  [[nodiscard]] double seconds_per_call(double seconds, int least) const;
};

class Runner {
 public:
  Runner(Machine& machine, const Settings& settings)
      : machine_(machine), settings_(settings), arena_(machine), interfaces_(machine) {}

  [[nodiscard]] std::vector<std::string> candidates(const Trial& trial);

  /// Runs the trial once and checks its result. The batch is valid until the next use of this Runner.
  Batch prepare(const Trial& trial);

  [[nodiscard]] std::size_t bytes(const Case& problem) const {
    return compulsory_bytes(problem, machine_.sector_bytes());
  }

  /// The time of the faster copy that moves the case's compulsory bytes, measured once for each size.
  double ceiling_seconds(const Case& problem);

  [[nodiscard]] double seconds_per_call(const Batch& batch) const {
    return settings_.quick ? batch.seconds_per_call(0.01, 3) : batch.seconds_per_call(0.05, 5);
  }

 private:
  [[nodiscard]] std::size_t set_count(std::size_t bytes) const;
  Batch prepare_epifuse(const Trial& trial, const std::vector<Buffers>& sets);
  Implementations bind_other(const Trial& trial, const std::vector<Buffers>& sets);
  Batch prepare_other(const Trial& trial, const std::vector<Buffers>& sets);
  void check(const Case& problem, const Buffers& buffers, const Calls& calls);
  Batch make_batch(const Calls& calls, std::size_t sets, bool host_time = false);

  Machine& machine_;
  const Settings& settings_;
  Arena arena_;
  Interfaces interfaces_;
  std::size_t cache_bytes_ = machine_.cache_bytes();
  /// Seconds a byte, by size.
  std::map<std::size_t, double> ceilings_;
};

}  // namespace epifuse::bench
