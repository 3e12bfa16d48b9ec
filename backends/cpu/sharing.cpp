#include <epifuse/backends/cpu/sharing.hpp>

#include <epifuse/backends/cpu/kernels.hpp>

namespace epifuse::detail::cpu {
namespace {

/// The work that repays waking one more thread, in copies of one f32 element within the cache.
constexpr std::int64_t thread_work = 12288;

/// A thread takes at least so many elements, however costly they are.
constexpr std::int64_t least_share = 1024;

}  // namespace

int cost_of(const Program& program) {
  constexpr int transcendental = 4;
  constexpr int philox = 8;
  int cost = 0;
  for (const Step& step : program.steps()) {
    const Code code = step.code;
    if (code.transform == Transform::functor || (is_builtin(code.transform) && !is_cheap(code.algorithm))) {
      cost += transcendental;
    }
    if (code.op == Op::dropout) cost += philox;
    if (step.reduces_row() || (code.input == Input::tensor && step.operand.is_whole(program.geometry)))
      ++cost;
  }
  return std::max(cost, 1) * (program.wide ? 2 : 1);
}

std::int64_t threads_for(const Threads& threads, std::int64_t elements, int cost) {
  const std::int64_t repaid = elements / least_share * cost / (thread_work / least_share);
  return repaid < 2 ? 1 : std::clamp<std::int64_t>(threads.count(threads.context), 1, repaid);
}

std::int64_t threads_for(const Threads& threads, const Program& program) {
  const std::int64_t size = program.geometry.size();
  return size < 2 * least_share ? 1 : threads_for(threads, size, cost_of(program));
}

}  // namespace epifuse::detail::cpu
