// One loop for each form of each activation, over whole Vectors, with the products and sums around it behind
// branches that are always predicted. The ends of a line go through the same loop: that keeps the code small,
// and an element's bits the same wherever it lies.
#include <epifuse/backends/cpu/targets.hpp>

#include <cstddef>
#include <cstring>

#include <epifuse/backends/cpu/kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/activations.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>

#include <epifuse/backends/cpu/activations-inl.hpp>
#include <epifuse/backends/cpu/vocabulary-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

using Index = std::int64_t;

constexpr bool is_tuned = EPIFUSE_TUNED_TARGET;

template <class Real>
constexpr auto step = static_cast<Index>(simd::Vector<Real>::size);

/// One line of an input. With a mask of 0, its first Vector stands for all.
template <class Real>
struct Source {
  const Real* data;
  Index mask;

  HWY_INLINE explicit operator bool() const { return data != nullptr; }
  HWY_INLINE auto operator[](Index position) const { return simd::load(data + (position & mask)); }
};

/// One line of an ElementRun.
template <class Real>
struct Line {
  /// The input, the scale, the bias, the factor and the addend.
  Source<Real> sources[5];
  const char* ahead[2];
  Real alpha, beta;
};

/// Computes `count` values from position `first` on, into out[0] and on.
template <class Real>
using Loop = void (*)(const Line<Real>& line, Index first, Index count, Real* out, bool streams);

/// The hints keep jumps out of the plainest case, which is the one cheap enough to feel them.
template <bool Backward, class Real, class Function>
HWY_INLINE void loop_with(const Line<Real>& line, Index first, Index count, Real* out, bool streams,
                          const Function& function) {
  const auto source = [&](int k) { return Source<Real>{line.sources[k].data, line.sources[k].mask}; };
  const Real* const in = line.sources[0].data;
  const Source<Real> scale = source(1), bias = source(2), factor = source(3), addend = source(4);
  const bool has_before = scale || bias;
  const char* const ahead[] = {line.ahead[0], line.ahead[1]};
  // Unless it is inlined first, GCC deletes a function that only prefetches.
  const auto prefetch = [](const char* start, Index i) EPIFUSE_SIMD_LAMBDA {
    for (std::size_t k = 0; k < step<Real> * sizeof(Real); k += cache_line) {
      hwy::Prefetch(start + i * sizeof(Real) + k);
    }
  };
  for (Index i = first; i < first + count; i += step<Real>, out += step<Real>) {
    if (is_tuned && HWY_UNLIKELY(ahead[0] != nullptr)) {
      prefetch(ahead[0], i);
      if (ahead[1] != nullptr) prefetch(ahead[1], i);
    }
    auto x = simd::load(in + i);
    if (!Backward && HWY_UNLIKELY(has_before)) {
      x = !scale ? x + bias[i] : bias ? simd::fma(x, scale[i], bias[i]) : x * scale[i];
    }
    auto y = function(x);
    if (__builtin_expect(static_cast<bool>(factor), Backward)) y = y * factor[i];
    if (HWY_UNLIKELY(addend)) y = y + addend[i];
    if (is_tuned && HWY_UNLIKELY(streams)) {
      simd::stream(y, out);
    } else {
      simd::store(y, out);
    }
  }
}

template <Algorithm A, Form F, class Real>
HWY_NOINLINE void loop(const Line<Real>& line, Index first, Index count, Real* out, bool streams) {
  using V = simd::Vector<Real>;
  const simd::Formula<A, V> formula(line.alpha, line.beta);
  loop_with<F != Form::value>(line, first, count, out, streams, [&](const V& x) EPIFUSE_SIMD_LAMBDA {
    return formula.template evaluate<F>(x);
  });
}

template <class Real>
HWY_NOINLINE void identity_loop(const Line<Real>& line, Index first, Index count, Real* out, bool streams) {
  loop_with<false>(line, first, count, out, streams, [](const auto& x) EPIFUSE_SIMD_LAMBDA { return x; });
}

template <Algorithm A, Form F, class Real>
constexpr Loop<Real> loop_if_any() {
  if constexpr (has_form(A, F)) {
    return loop<A, F, Real>;
  } else {
    return nullptr;
  }
}

#define EPIFUSE_ROW(name, ...)                             \
  {loop_if_any<Algorithm::name, Form::value, Real>(),      \
   loop_if_any<Algorithm::name, Form::derivative, Real>(), \
   loop_if_any<Algorithm::name, Form::derivative_from_output, Real>()},
template <class Real>
constexpr Loop<Real> loops[algorithm_count][3] = {EPIFUSE_ALGORITHMS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW

/// A line shorter than a Vector, through padded copies. Ones are in every formula's domain, and on no slow
/// path.
template <class Real>
void run_short_line(Loop<Real> chosen, Line<Real> line, Index width, Real* out) {
  HWY_ALIGN Real copies[std::size(line.sources)][step<Real>];
  for (std::size_t k = 0; k < std::size(copies); ++k) {
    Source<Real>& source = line.sources[k];
    if (!source || source.mask == 0) continue;
    simd::store(simd::Vector<Real>(1), copies[k]);
    std::memcpy(copies[k], source.data, width * sizeof(Real));
    source.data = copies[k];
  }
  chosen(line, 0, step<Real>, copies[0], false);
  std::memcpy(out, copies[0], width * sizeof(Real));
}

/// The ends overlap the body. They are computed first, while an input that is also the output still has its
/// old values.
template <class Real>
void run_line(Loop<Real> chosen, const Line<Real>& line, Index width, Real* out, bool streams) {
  if (width < step<Real>) return run_short_line(chosen, line, width, out);
  constexpr auto alignment = std::min<std::size_t>(cache_line, step<Real> * sizeof(Real));
  const Index head = streams ? -reinterpret_cast<std::uintptr_t>(out) % alignment / sizeof(Real) : 0;
  const Index tail = (width - head) % step<Real>;
  HWY_ALIGN Real ends[2][step<Real>];
  if (head > 0) chosen(line, 0, step<Real>, ends[0], false);
  if (tail > 0) chosen(line, width - step<Real>, step<Real>, ends[1], false);
  chosen(line, head, width - head - tail, out + head, streams);
  if (head > 0) std::memcpy(out, ends[0], head * sizeof(Real));
  if (tail == 0) return;
  if (streams) {
    std::memcpy(out + width - tail, ends[1] + step<Real> - tail, tail * sizeof(Real));
  } else {
    simd::store(simd::load(ends[1]), out + width - step<Real>);
  }
}

template <class Real>
void run_lines(Extent extent, const ElementRun<Real>& run, const Sink<Real>& out) {
  const Loop<Real> chosen =
      run.transform == Transform::none
          ? identity_loop<Real>
          : loops<Real>[static_cast<int>(run.algorithm)][static_cast<int>(run.transform)];
  const Block<Real>* const blocks[] = {&run.in, &run.scale, &run.bias, &run.factor, &run.addend};
  bool joins = out.pitch == extent.width;
  for (const Block<Real>* block : blocks) {
    joins &= block->data == nullptr || block->pitch == (block->splat ? 0 : extent.width);
  }
  if (joins) extent = {1, extent.size()};

  Line<Real> line;
  line.alpha = run.alpha;
  line.beta = run.beta;
  HWY_ALIGN Real splats[std::size(blocks)][step<Real>];
  for (Index index = 0; index < extent.lines; ++index) {
    for (std::size_t k = 0; k < std::size(blocks); ++k) {
      const Real* const start = blocks[k]->data + index * blocks[k]->pitch;
      line.sources[k] = {start, -1};
      if (!blocks[k]->splat) continue;
      simd::store(simd::Vector<Real>(*start), splats[k]);
      line.sources[k] = {splats[k], 0};
    }
    for (int k = 0; k < 2; ++k) line.ahead[k] = out.ahead[k].data + index * out.ahead[k].pitch;
    run_line(chosen, line, extent.width, out.data + index * out.pitch, is_tuned && out.streams);
  }
}

}  // namespace

void run_elements(Extent extent, const ElementRun<float>& run, const Sink<float>& out) {
  run_lines(extent, run, out);
}

void run_elements(Extent extent, const ElementRun<double>& run, const Sink<double>& out) {
  run_lines(extent, run, out);
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
