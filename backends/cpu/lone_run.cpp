// Each thread takes one range of the elements in the order of the lines: the rest of a line, whole lines, and
// the start of another.
#include <epifuse/backends/cpu/lone_run.hpp>

#include <epifuse/backends/cpu/fusion.hpp>
#include <epifuse/backends/cpu/sharing.hpp>
#include <epifuse/backends/cpu/traffic.hpp>

namespace epifuse::detail::cpu {
namespace {

/// A thread's range starts at a multiple of this: whole cache lines, and whole steps of any loop.
constexpr std::int64_t grain = 8 * max_lanes;

/// The most elements of one Extent.
constexpr std::int64_t max_piece = 1 << 24;

template <class T>
class LoneRun {
 public:
  LoneRun(const Program& program, const ElementSteps& steps, ElementKernel<T> kernel)
      : program_(program),
        steps_(steps),
        kernel_(kernel),
        store_(program.step_array[program.lead]),
        prefetched_(inputs_to_prefetch(program, sizeof(T))),
        streams_(outgrows_caches(program) && !is_also_read(program, store_)) {}

  bool streams() const { return streams_; }

  void run(Range elements) const {
    const std::int64_t inner = program_.geometry.inner;
    for (std::int64_t next = elements.begin; next < elements.end;) {
      const std::int64_t line = next < inner ? 0 : next / inner;
      const std::int64_t position = next - line * inner;
      const std::int64_t rest = std::min(elements.end - next, max_piece);
      const std::int64_t width = std::min(rest, inner - position);
      const std::int64_t lines = width == inner && rest > inner ? rest / inner : 1;
      run_piece(line, position, {static_cast<int>(lines), static_cast<int>(width)});
      next += lines * width;
    }
  }

 private:
  void run_piece(std::int64_t line, std::int64_t position, Extent extent) const {
    const auto start = [&](const Operand& operand) {
      return static_cast<T*>(operand.data) + line * operand.outer_stride + position * operand.inner_stride;
    };
    T constants[5];
    const auto block = [&](const Step* step, int slot) -> Block<T> {
      if (step == nullptr) return {nullptr, 0};
      const Operand& operand = step->operand;
      if (step->code.input == Input::tensor)
        return {start(operand), operand.outer_stride, operand.inner_stride == 0};
      constants[slot] = T(step->parameters[0].get<Arithmetic<T>>());
      return {&constants[slot], 0, true};
    };
    const auto ahead = [&](const Step* step) -> Lines<const char> {
      if (step == nullptr) return {nullptr, 0};
      return {reinterpret_cast<const char*>(start(step->operand)) + prefetch_distance_bytes,
              step->operand.outer_stride * std::int64_t{sizeof(T)}};
    };
    const Step* const source = program_.step_array;
    const bool backward = steps_.function != nullptr && is_backward(*steps_.function);
    // Given braces, GCC first clears all of it with an instruction that is slow to start.
    ElementRun<T> run;
    run.in = block(backward ? steps_.function : source, 0);
    run.scale = block(steps_.scale, 1);
    run.bias = block(steps_.bias, 2);
    run.factor = block(backward ? source : steps_.factor, 3);
    run.addend = block(steps_.addend, 4);
    run.transform = Transform::none;
    run.alpha = run.beta = 0;
    if (steps_.function != nullptr) set_function(*steps_.function, run);
    kernel_(extent, run,
            {start(store_.operand),
             store_.operand.outer_stride,
             streams_,
             {ahead(prefetched_[0]), ahead(prefetched_[1])}});
  }

  const Program& program_;
  const ElementSteps& steps_;
  ElementKernel<T> kernel_;
  const Step& store_;
  std::array<const Step*, 2> prefetched_;
  bool streams_;
};

template <class T>
bool run_as(const Program& program, const ElementSteps& steps, ElementKernel<T> kernel, void (*fence)(),
            const Threads& threads) {
  if (kernel == nullptr || program.wide != (sizeof(T) == 8) || !needs_no_buffer(program, data_type_of<T>))
    return false;
  if (sizeof(T) == 2 && steps.function != nullptr && !is_cheap(steps.function->code.algorithm)) return false;
  const LoneRun<T> lone(program, steps, kernel);
  const std::int64_t size = program.geometry.size();
  spread(threads, threads_for(threads, program), (size + grain - 1) / grain, [&](Range grains) {
    lone.run({grains.begin * grain, std::min(grains.end * grain, size)});
    if (lone.streams()) fence();
  });
  return true;
}

}  // namespace

bool run_if_lone(const Program& program, const KernelSet& kernels, const Threads& threads) {
  const Geometry& geometry = program.geometry;
  const int last = program.count - 1;
  const Code store = program.step_array[last].code;
  if (geometry.orientation != Orientation::none || last < 2 || store.op != Op::store ||
      (geometry.outer > 1 && geometry.inner < least_run_width)) {
    return false;
  }
  const ElementSteps steps(program, 1, last, least_run_width);
  if (steps.end != last) return false;
  const auto fence = kernels.f32.fence;
  switch (store.type) {
    case DataType::f32: return run_as(program, steps, kernels.f32.run_elements, fence, threads);
    case DataType::f64: return run_as(program, steps, kernels.f64.run_elements, fence, threads);
    case DataType::f16: return run_as(program, steps, kernels.f16, fence, threads);
    case DataType::bf16: return run_as(program, steps, kernels.bf16, fence, threads);
    default: return false;
  }
}

}  // namespace epifuse::detail::cpu
