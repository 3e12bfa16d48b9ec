#include <epifuse/backends/hip/tuning.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

namespace epifuse::detail::hip {
namespace {

/// Larger calls are timed on this many of their elements, which is well past any cache.
constexpr std::int64_t most_trial_elements = std::int64_t{1} << 26;
constexpr int rounds = 7;
/// Another candidate must beat the static choice by more than the timing's noise.
constexpr float margin = 0.99F;

struct FreeDeviceMemory {
  void operator()(char* data) const { static_cast<void>(EPIFUSE_GPU(Free)(data)); }
};
using DeviceMemory = std::unique_ptr<char, FreeDeviceMemory>;

/// Null if there is too little memory.
DeviceMemory try_allocate(std::int64_t bytes) {
  void* data = nullptr;
  if (EPIFUSE_GPU(Malloc)(&data, static_cast<std::size_t>(bytes)) == EPIFUSE_GPU(Success))
    return DeviceMemory(static_cast<char*>(data));
  static_cast<void>(EPIFUSE_GPU(GetLastError)());
  return nullptr;
}

class Event {
 public:
  Event() { check(EPIFUSE_GPU(EventCreate)(&event_), "creating an event"); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { static_cast<void>(EPIFUSE_GPU(EventDestroy)(event_)); }

  void record(Stream stream) const { check(EPIFUSE_GPU(EventRecord)(event_, stream), "recording an event"); }

  float microseconds_since(const Event& start) const {
    float milliseconds = 0;
    check(EPIFUSE_GPU(EventSynchronize)(event_), "running a tuning trial");
    check(EPIFUSE_GPU(EventElapsedTime)(&milliseconds, start.event_, event_), "reading a trial's time");
    return 1000 * milliseconds;
  }

 private:
  EPIFUSE_GPU(Event_t) event_ {};
};

/// Keeps whole rows, and each line's length modulo any pack's, so that the same kernels fit.
void shorten(Geometry& geometry) {
  const std::int64_t group = geometry.depth * geometry.inner;
  geometry.outer = std::min(geometry.outer, divide_up(most_trial_elements, group) * geometry.depth);
  const std::int64_t most_inner =
      divide_up(most_trial_elements / geometry.outer, 16) * 16 + geometry.inner % 16;
  if (geometry.orientation != Orientation::along) geometry.inner = std::min(geometry.inner, most_inner);
}

/// Points the program's outputs at scratch of the same alignment. Returns false if there is too little
/// memory.
bool redirect_outputs(Program& program, std::vector<DeviceMemory>& scratch) {
  const Geometry& geometry = program.geometry;
  for (int i = 0; i < program.count; ++i) {
    Step& step = program.step_array[i];
    if (!writes(step.code.op)) continue;
    Operand& operand = step.operand;
    // Per-row results all land on one element.
    const bool whole = stores_elements(step.code.op);
    operand.outer_stride = whole ? geometry.inner + ((operand.outer_stride - geometry.inner) & 15) : 0;
    operand.inner_stride = whole ? 1 : 0;
    operand.nested = false;
    scratch.push_back(
        try_allocate((geometry.outer * operand.outer_stride + 1) * size_of(step.code.type) + 16));
    if (scratch.back() == nullptr) return false;
    operand.data = scratch.back().get() + reinterpret_cast<std::uintptr_t>(operand.data) % 16;
  }
  return true;
}

int floor_log2(std::int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) - 1;
}

}  // namespace

TuningKey tuning_key(const Program& program, const Candidate& usual, const Device& device) {
  const DataType source = program.step_array[0].code.type;
  std::string op;
  for (const Step& step : program.steps().subspan(1)) {
    const Code code = step.code;
    const char* const forms[] = {"", "_derivative", "_derivative_from_output"};
    if (code.op != Op::assign) (op += name_of(code.op)) += code.transform != Transform::none ? ":" : "";
    if (is_builtin(code.transform)) (op += name(code.algorithm)) += forms[static_cast<int>(code.transform)];
    if (code.transform == Transform::functor) op += "functor";
    if (moves_elements(code) && code.type != source) (op += ":") += name(code.type);
    op += '|';
  }
  // The static choice stands for the layout, the alignment and the kind of kernel.
  op += usual.name();
  const Geometry& geometry = program.geometry;
  if (geometry.orientation != Orientation::none) {
    op += (geometry.orientation == Orientation::along ? "_along" : "_across") +
          std::to_string(usual.plan.layout.group);
  }
  if (const LayerProduct* product = usual.product()) {
    (op += product->tf32 ? "_tf32_" : "_") += name(product->a.type);
    op += "_depth" + std::to_string(bits_for(product->k));
  }
  return {device.name, op, name(source), floor_log2(geometry.size())};
}

Candidate tune(Tuner& tuner, const ChainKernels& chain, const Candidate& usual, const Launch& call) {
  const std::vector<Candidate> candidates = all_candidates(chain, call.program, call.device, usual);
  if (candidates.size() == 1) return usual;
  const auto trial = std::make_unique<Program>(call.program);
  shorten(trial->geometry);
  const std::int64_t flush_bytes = 2 * std::max<std::int64_t>(call.device.cache_bytes, 1 << 24);
  const DeviceMemory flush = try_allocate(flush_bytes);
  std::vector<DeviceMemory> scratch;
  if (flush == nullptr || !redirect_outputs(*trial, scratch)) return usual;
  FullDescriptor descriptor;
  encode(*trial, chain.slots, chain.words, descriptor);
  const Launch launch{*trial, descriptor, call.functors, call.device, call.stream, nullptr};

  // Rounds go through all the candidates in turn, so that a drifting clock favours none.
  std::vector<std::array<float, rounds>> times(candidates.size());
  const Event start;
  const Event stop;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const Candidate shortened =
          candidate_for(*candidates[i].kernel, candidates[i].threads, *trial, call.device, usual.product())
              .value();
      check(EPIFUSE_GPU(MemsetAsync)(flush.get(), round, static_cast<std::size_t>(flush_bytes), call.stream),
            "flushing the cache");
      start.record(call.stream);
      shortened.launch(launch);
      stop.record(call.stream);
      times[i][round] = stop.microseconds_since(start);
    }
  }
  for (auto& list : times) std::ranges::sort(list);
  const auto median = [&](std::size_t i) { return times[i][rounds / 2]; };
  std::size_t best = 0;
  for (std::size_t i = 1; i < candidates.size(); ++i) {
    if (median(i) < median(best) && median(i) < margin * median(0)) best = i;
  }
  tuner.record(tuning_key(call.program, usual, call.device), candidates[best].name(), median(best));
  return candidates[best];
}

}  // namespace epifuse::detail::hip
