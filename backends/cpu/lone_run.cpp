// Each thread takes one range of the elements in the order of the lines: the rest of a line, whole lines, and
// the start of another.
#include <epifuse/backends/cpu/lone_run.hpp>

#include <epifuse/backends/cpu/fusion.hpp>
#include <epifuse/backends/cpu/sharing.hpp>
#include <epifuse/backends/cpu/traffic.hpp>
#include <epifuse/core/tile/descriptor.hpp>

namespace epifuse::detail::cpu {
namespace {

/// A thread's range starts at a multiple of this: whole cache lines, and whole steps of any loop.
constexpr std::int64_t grain = 8 * max_lanes;

/// The most elements of one Extent.
constexpr std::int64_t max_piece = 1 << 24;

/// Holds all that a thread needs in a few neighbouring cache lines, since each comes from the caller's core.
template <class T>
class LoneRun {
 public:
  LoneRun(const Program& program, const ElementSteps& steps, ElementKernel<T> kernel, void (*fence)())
      : kernel_(kernel), fence_(fence), inner_(program.geometry.inner), size_(program.geometry.size()) {
    const Step* const source = program.step_array;
    const bool backward = steps.function != nullptr && is_backward(*steps.function);
    run_.in = block(backward ? steps.function : source, 0);
    run_.scale = block(steps.scale, 1);
    run_.bias = block(steps.bias, 2);
    run_.factor = block(backward ? source : steps.factor, 3);
    run_.addend = block(steps.addend, 4);
    run_.transform = Transform::none;
    run_.alpha = run_.beta = 0;
    if (steps.function != nullptr) set_function(*steps.function, run_);

    const Step& store = program.step_array[program.lead];
    const auto prefetched = inputs_to_prefetch(program, sizeof(T));
    sink_ = {static_cast<T*>(store.operand.data),
             store.operand.outer_stride,
             outgrows_caches(program) && !is_also_read(program, store),
             {ahead(prefetched[0]), ahead(prefetched[1])}};
  }
  LoneRun(const LoneRun&) = delete;
  LoneRun& operator=(const LoneRun&) = delete;

  std::int64_t grains() const { return divide_up(size_, grain); }

  void run(Range grains) const {
    const std::int64_t end = std::min(grains.end * grain, size_);
    for (std::int64_t next = grains.begin * grain; next < end;) {
      const std::int64_t line = next < inner_ ? 0 : next / inner_;
      const std::int64_t position = next - line * inner_;
      const std::int64_t rest = std::min(end - next, max_piece);
      const std::int64_t width = std::min(rest, inner_ - position);
      const std::int64_t lines = width == inner_ && rest > inner_ ? rest / inner_ : 1;
      const Extent extent = {static_cast<int>(lines), static_cast<int>(width)};
      if (next == 0) {
        kernel_(extent, run_, sink_);
      } else {
        run_from(line, position, extent);
      }
      next += lines * width;
    }
    if (sink_.streams) fence_();
  }

 private:
  Block<T> block(const Step* step, int slot) {
    if (step == nullptr) return {nullptr, 0};
    const Operand& operand = step->operand;
    if (step->code.input == Input::tensor) {
      return {static_cast<const T*>(operand.data), operand.outer_stride, operand.inner_stride == 0};
    }
    constants_[slot] = T(step->parameters[0].get<Arithmetic<T>>());
    return {&constants_[slot], 0, true};
  }

  static Lines<const char> ahead(const Step* step) {
    if (step == nullptr) return {nullptr, 0};
    return {static_cast<const char*>(step->operand.data) + prefetch_distance_bytes,
            step->operand.outer_stride * size_of(data_type_of<T>)};
  }

  void run_from(std::int64_t line, std::int64_t position, Extent extent) const {
    ElementRun<T> run = run_;
    for (Block<T>* input : {&run.in, &run.scale, &run.bias, &run.factor, &run.addend}) {
      if (input->data != nullptr) input->data += line * input->pitch + (input->splat ? 0 : position);
    }
    Sink<T> sink = sink_.from(line);
    sink.data += position;
    for (Lines<const char>& later : sink.ahead) {
      if (later.data != nullptr) later.data += position * size_of(data_type_of<T>);
    }
    kernel_(extent, run, sink);
  }

  ElementKernel<T> kernel_;
  void (*fence_)();
  std::int64_t inner_;
  std::int64_t size_;
  ElementRun<T> run_;
  Sink<T> sink_;
  T constants_[5];
};

template <class T>
bool run_as(const Program& program, const ElementSteps& steps, ElementKernel<T> kernel, void (*fence)(),
            const Threads& threads) {
  if (kernel == nullptr || program.wide != (sizeof(T) == 8) || !needs_no_buffer(program, data_type_of<T>))
    return false;
  if (sizeof(T) == 2 && steps.function != nullptr) {
    const Code code = steps.function->code;
    if (!has_16_bit_loop(code.algorithm, static_cast<Form>(code.transform))) return false;
  }
  const LoneRun<T> lone(program, steps, kernel, fence);
  spread(threads, threads_for(threads, program), lone.grains(), [&lone](Range grains) { lone.run(grains); });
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
