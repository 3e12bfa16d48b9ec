// One loop for each form of each activation, over whole Vectors, with the products and sums around it behind
// branches that are always predicted. The ends of a line go through the same loop: that keeps the code small,
// and an element's bits the same wherever it lies.
#include <epifuse/backends/cpu/targets.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

#include <epifuse/backends/cpu/kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "epifuse/backends/cpu/activations.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>

#include <epifuse/backends/cpu/activations-inl.hpp>
#include <epifuse/backends/cpu/codecs-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE {
namespace {

using Index = std::int64_t;

constexpr bool is_tuned = EPIFUSE_TUNED_TARGET;

/// The elements that fill a Vector's registers as they are stored. Every loop's own step divides it.
template <class T>
constexpr auto step = static_cast<Index>(simd::Vector<hwy::UnsignedFromSize<sizeof(T)>>::size);

/// One line of an input. With a mask of 0, its first Vector stands for all.
template <class T>
struct Source {
  const T* data;
  Index mask;

  HWY_INLINE explicit operator bool() const { return data != nullptr; }
  HWY_INLINE auto operator[](Index position) const { return simd::Codec<T>::get(data + (position & mask)); }
};

/// One line of an ElementRun.
template <class T>
struct Line {
  /// The input, the scale, the bias, the factor and the addend.
  Source<T> sources[5];
  const char* ahead[2];
  Arithmetic<T> alpha, beta;
};

/// Computes `count` values from position `first` on, into out[0] and on.
template <class T>
using Loop = void (*)(const Line<T>& line, Index first, Index count, T* out, bool streams);

/// The hints, here and below, keep jumps out of the plainest case, which is the one cheap enough to feel
/// them.
template <class Codec, class T, class Function>
HWY_INLINE void walk(const Line<T>& line, Index first, Index count, T* out, bool streams,
                     const Function& function) {
  constexpr auto size = static_cast<Index>(Codec::V::size);
  const T* const in = line.sources[0].data;
  const char* const ahead[] = {line.ahead[0], line.ahead[1]};
  // Unless it is inlined first, GCC deletes a function that only prefetches.
  const auto prefetch = [](const char* start, Index i) EPIFUSE_SIMD_LAMBDA {
    for (std::size_t k = 0; k < size * sizeof(T); k += cache_line) hwy::Prefetch(start + i * sizeof(T) + k);
  };
  for (Index i = first; i < first + count; i += size, out += size) {
    if (is_tuned && HWY_UNLIKELY(ahead[0] != nullptr)) {
      prefetch(ahead[0], i);
      if (ahead[1] != nullptr) prefetch(ahead[1], i);
    }
    Codec::put(function(Codec::get(in + i), i), out, is_tuned && streams);
  }
}

template <bool Backward, class T, class Function>
HWY_INLINE void loop_with(const Line<T>& line, Index first, Index count, T* out, bool streams,
                          const Function& function) {
  const auto source = [&](int k) { return Source<T>{line.sources[k].data, line.sources[k].mask}; };
  const Source<T> scale = source(1), bias = source(2), factor = source(3), addend = source(4);
  const bool has_before = scale || bias;
  walk<simd::Codec<T>>(line, first, count, out, streams, [&](auto x, Index i) EPIFUSE_SIMD_LAMBDA {
    if (!Backward && HWY_UNLIKELY(has_before)) {
      x = !scale ? x + bias[i] : bias ? simd::fma(x, scale[i], bias[i]) : x * scale[i];
    }
    auto y = function(x);
    if (__builtin_expect(static_cast<bool>(factor), Backward)) y = y * factor[i];
    if (HWY_UNLIKELY(addend)) y = y + addend[i];
    return y;
  });
}

template <Algorithm A, Form F, class T>
HWY_NOINLINE void loop(const Line<T>& line, Index first, Index count, T* out, bool streams) {
  using V = simd::Vector<Arithmetic<T>>;
  const simd::Formula<A, V> formula(line.alpha, line.beta);
  loop_with<F != Form::value>(line, first, count, out, streams, [&](const V& x) EPIFUSE_SIMD_LAMBDA {
    return formula.template evaluate<F>(x);
  });
}

template <class T>
HWY_NOINLINE void identity_loop(const Line<T>& line, Index first, Index count, T* out, bool streams) {
  loop_with<false>(line, first, count, out, streams, [](const auto& x) EPIFUSE_SIMD_LAMBDA { return x; });
}

/// abs, or relu without a slope, on the patterns of a 16-bit type: neither rounds.
template <Algorithm A, class T>
HWY_NOINLINE void pattern_loop(const Line<T>& line, Index first, Index count, T* out, bool streams) {
  using Codec = simd::PlainCodec<T, std::int16_t>;
  using V = typename Codec::V;
  const V last_negative(T(-std::numeric_limits<float>::infinity()).bits - 1);
  walk<Codec>(line, first, count, out, streams, [&](const V& x, Index) EPIFUSE_SIMD_LAMBDA {
    if constexpr (A == Algorithm::abs) {
      return x & V(0x7fff);
    } else {
      // Less one, the patterns of the numbers below zero are the lowest integers. -0 and NaN are not among
      // them.
      return simd::select(x - V(1) > last_negative, x, V(0));
    }
  });
}

template <Algorithm A, Form F, class T>
constexpr Loop<T> loop_if_any() {
  if constexpr (has_form(A, F) && (sizeof(T) > 2 || has_16_bit_loop(A, F))) {
    return loop<A, F, T>;
  } else {
    return nullptr;
  }
}

#define EPIFUSE_ROW(name, ...)                                                                          \
  {loop_if_any<Algorithm::name, Form::value, T>(), loop_if_any<Algorithm::name, Form::derivative, T>(), \
   loop_if_any<Algorithm::name, Form::derivative_from_output, T>()},
template <class T>
constexpr Loop<T> formula_loops[algorithm_count][3] = {EPIFUSE_ALGORITHMS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW

template <class T>
Loop<T> choose_loop(const ElementRun<T>& run) {
  if (run.transform == Transform::none) return identity_loop<T>;
  if constexpr (sizeof(T) == 2) {
    if (run.transform == Transform::value && !run.scale.data && !run.bias.data && !run.factor.data &&
        !run.addend.data) {
      if (run.algorithm == Algorithm::abs) return pattern_loop<Algorithm::abs, T>;
      if (run.algorithm == Algorithm::relu && run.alpha == 0 && !std::signbit(run.alpha)) {
        return pattern_loop<Algorithm::relu, T>;
      }
    }
  }
  return formula_loops<T>[static_cast<int>(run.algorithm)][static_cast<int>(run.transform)];
}

/// A line shorter than a step, through padded copies. Ones are in every formula's domain, and on no slow
/// path.
template <class T>
void run_short_line(Loop<T> chosen, Line<T> line, Index width, T* out) {
  HWY_ALIGN T copies[std::size(line.sources)][step<T>];
  for (std::size_t k = 0; k < std::size(copies); ++k) {
    Source<T>& source = line.sources[k];
    if (!source || source.mask == 0) continue;
    std::fill_n(copies[k], step<T>, T(1.0F));
    std::memcpy(copies[k], source.data, width * sizeof(T));
    source.data = copies[k];
  }
  chosen(line, 0, step<T>, copies[0], false);
  std::memcpy(out, copies[0], width * sizeof(T));
}

/// The ends overlap the body. They are computed first, while an input that is also the output still has its
/// old values.
template <class T>
void run_line(Loop<T> chosen, const Line<T>& line, Index width, T* out, bool streams) {
  if (width < step<T>) return run_short_line(chosen, line, width, out);
  constexpr auto alignment = std::min<std::size_t>(cache_line, step<T> * sizeof(T));
  const Index head = streams ? -reinterpret_cast<std::uintptr_t>(out) % alignment / sizeof(T) : 0;
  const Index tail = (width - head) % step<T>;
  HWY_ALIGN T ends[2][step<T>];
  if (head > 0) chosen(line, 0, step<T>, ends[0], false);
  if (tail > 0) chosen(line, width - step<T>, step<T>, ends[1], false);
  chosen(line, head, width - head - tail, out + head, streams);
  if (head > 0) std::memcpy(out, ends[0], head * sizeof(T));
  if (tail == 0) return;
  if (streams) {
    std::memcpy(out + width - tail, ends[1] + step<T> - tail, tail * sizeof(T));
  } else {
    using Words = simd::PlainCodec<T, hwy::UnsignedFromSize<sizeof(T)>>;
    Words::put(Words::get(ends[1]), out + width - step<T>, false);
  }
}

template <class T>
void run_lines(Extent extent, const ElementRun<T>& run, const Sink<T>& out) {
  const Loop<T> chosen = choose_loop(run);
  const Block<T>* const blocks[] = {&run.in, &run.scale, &run.bias, &run.factor, &run.addend};
  bool joins = out.pitch == extent.width;
  for (const Block<T>* block : blocks) {
    joins &= block->data == nullptr || block->pitch == (block->splat ? 0 : extent.width);
  }
  if (joins) extent = {1, extent.size()};

  Line<T> line;
  line.alpha = run.alpha;
  line.beta = run.beta;
  HWY_ALIGN T splats[std::size(blocks)][step<T>];
  for (Index index = 0; index < extent.lines; ++index) {
    for (std::size_t k = 0; k < std::size(blocks); ++k) {
      const T* const start = blocks[k]->data + index * blocks[k]->pitch;
      line.sources[k] = {start, -1};
      if (!blocks[k]->splat) continue;
      std::fill_n(splats[k], step<T>, *start);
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

#if EPIFUSE_16_BIT_TARGET
void run_elements(Extent extent, const ElementRun<Half>& run, const Sink<Half>& out) {
  run_lines(extent, run, out);
}

void run_elements(Extent extent, const ElementRun<BFloat16>& run, const Sink<BFloat16>& out) {
  run_lines(extent, run, out);
}
#endif

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
