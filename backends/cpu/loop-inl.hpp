// The loop that every element-wise kernel is made of, and the readers of its inputs.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#endif

#include <epifuse/backends/cpu/targets.hpp>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include <epifuse/backends/cpu/kernels.hpp>

HWY_BEFORE_NAMESPACE();
namespace epifuse::detail::cpu::HWY_NAMESPACE::loops {

namespace hn = hwy::HWY_NAMESPACE;

using Index = std::int64_t;

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T>
using Vector = hn::Vec<Tag<T>>;

template <class T>
inline constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

/// 128 bits: shuffles within them are cheap everywhere.
template <class T>
using QuadTag = hn::CappedTag<T, 16 / sizeof(T)>;

template <class T>
inline constexpr int quad_lanes = static_cast<int>(hn::MaxLanes(QuadTag<T>()));

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vector<T> load(const T* data) {
  return hn::LoadU(Tag<T>(), data);
}

template <class T>
HWY_INLINE void store(Vector<T> vector, T* data) {
  hn::StoreU(vector, Tag<T>(), data);
}

/// Reads a Block whose `splat` is known at compile time.
template <class Real, bool Splat>
struct Reader {
  /// The tensors that it reads.
  static constexpr int inputs = 1;

  const Real* data;
  Index pitch;

  HWY_INLINE explicit Reader(const Block<Real>& block) : data(block.data), pitch(block.pitch) {}

  /// The lines read as well as one long line.
  HWY_INLINE bool joins(Index width) const { return pitch == (Splat ? 0 : width); }

  HWY_INLINE void prefetch(Index index, Index position) const {
    hwy::Prefetch(data + index * pitch + position);
  }

  /// The function from a position in that line to its vector.
  HWY_INLINE auto line(Index index) const {
    const Real* start = data + index * pitch;
    if constexpr (Splat) {
      return [value = splat(*start)](Index) EPIFUSE_SIMD_LAMBDA { return value; };
    } else {
      return [start](Index position) EPIFUSE_SIMD_LAMBDA { return load(start + position); };
    }
  }
};

template <class Real>
using VectorReader = Reader<Real, false>;

/// Reads zeros, which the compiler can fold away.
template <class Real>
struct ZeroReader {
  HWY_INLINE bool joins(Index /*width*/) const { return true; }
  HWY_INLINE auto line(Index /*index*/) const {
    return [](Index) EPIFUSE_SIMD_LAMBDA { return hn::Zero(Tag<Real>()); };
  }
};

template <class Real, class Function>
HWY_INLINE void with_reader(const Block<Real>& block, const Function& function) {
  if (block.splat) {
    function(Reader<Real, true>(block));
  } else {
    function(Reader<Real, false>(block));
  }
}

/// The last vector, at position `last`, overlaps the one before it. It is computed first, while an input that
/// is also the output still has its old values.
template <class Real, class Function, class... Inputs>
HWY_INLINE void map_line(Real* out, Index last, const Function& function, const Inputs... inputs) {
  const auto tail = function(inputs(last)...);
  for (Index i = 0; i < last; i += lanes<Real>) store(function(inputs(i)...), out + i);
  store(tail, out + last);
}

template <class Real, class Function, class... Readers>
HWY_INLINE void map(Extent extent, Lines<Real> out, const Function& function, const Readers... readers) {
  if (out.pitch == extent.width && (readers.joins(extent.width) && ...)) extent = {1, extent.size()};
  const Index last = std::max(extent.width - lanes<Real>, 0);
  for (Index line = 0; line < extent.lines; ++line) {
    map_line(out.data + line * out.pitch, last, function, readers.line(line)...);
  }
}

/// As `map_line`, a cache line at a time. `prefetch` gets the position of each.
template <class Real, class Prefetch, class Function, class... Inputs>
HWY_INLINE void pour_line(Real* out, Index last, const Prefetch& prefetch, const Function& function,
                          const Inputs... inputs) {
  constexpr int step = cache_line / sizeof(Real);
  const auto tail = function(inputs(last)...);
  Index i = 0;
  for (; i + step - lanes<Real> < last; i += step) {
    prefetch(i);
    for (int k = 0; k < step; k += lanes<Real>) store(function(inputs(i + k)...), out + i + k);
  }
  prefetch(i);
  // The bound on k tells the compiler that this is not worth a loop.
  for (int k = 0; k < step - lanes<Real> && i + k < last; k += lanes<Real>) {
    store(function(inputs(i + k)...), out + i + k);
  }
  store(tail, out + last);
}

/// As `pour_line`, past the caches, for a line that is no input and is at least a cache line long. Only whole
/// cache lines are streamed: a part of one would cost a trip to memory of its own.
template <class Real, class Prefetch, class Function, class... Inputs>
HWY_INLINE void stream_line(Real* out, Index width, const Prefetch& prefetch, const Function& function,
                            const Inputs... inputs) {
  constexpr int step = cache_line / sizeof(Real);
  const Index head = -reinterpret_cast<std::uintptr_t>(out) % cache_line / sizeof(Real);
  Index i = head;
  for (; i + step <= width; i += step) {
    prefetch(i);
    for (int k = 0; k < step; k += lanes<Real>)
      hn::Stream(function(inputs(i + k)...), Tag<Real>(), out + i + k);
  }
  if (head == 0 && i == width) return;
  prefetch(0);
  Real ends[2 * step];
  _Pragma("GCC unroll 1") for (int k = 0; k < 2 * step; k += lanes<Real>) {
    store(function(inputs(k < step ? k : width - 2 * step + k)...), ends + k);
  }
  std::memcpy(out, ends, head * sizeof(Real));
  std::memcpy(out + i, ends + 2 * step - (width - i), (width - i) * sizeof(Real));
}

/// As `map_line`, for at most a cache line. One that `streams` is a whole one.
template <class Real, class Function, class... Inputs>
HWY_INLINE void pour_short_line(Real* out, Index last, bool streams, const Function& function,
                                const Inputs... inputs) {
  constexpr int step = cache_line / sizeof(Real);
  const auto put = [&](auto vector, Index at) EPIFUSE_SIMD_LAMBDA {
    streams ? hn::Stream(vector, Tag<Real>(), out + at) : store(vector, out + at);
  };
  const auto tail = function(inputs(last)...);
  for (int k = 0; k < step - lanes<Real> && k < last; k += lanes<Real>) put(function(inputs(k)...), k);
  put(tail, last);
}

/// As `map`, into a Sink.
template <class Real, class Function, class... Readers>
HWY_INLINE void pour(Extent extent, const Sink<Real>& sink, const Function& function,
                     const Readers... readers) {
  // The ends of a shorter line cost more than streaming the rest saves.
  constexpr int least_ragged_width = 1024 / sizeof(Real);
  Real* const out = sink.data;
  const Index pitch = sink.pitch;
  if constexpr (!EPIFUSE_TUNED_TARGET) return map(extent, Lines<Real>{out, pitch}, function, readers...);
  if (pitch == extent.width && (readers.joins(extent.width) && ...)) extent = {1, extent.size()};
  const Index last = std::max(extent.width - lanes<Real>, 0);
  if (sink.ahead[0].data == nullptr) {
    for (Index line = 0; line < extent.lines; ++line) {
      pour_line(out + line * pitch, last, [](Index) {}, function, readers.line(line)...);
    }
    return;
  }
  const auto ragged = reinterpret_cast<std::uintptr_t>(out) | (pitch | extent.width) * sizeof(Real);
  const bool streams = sink.streams && (ragged % cache_line == 0 || extent.width >= least_ragged_width);
  const Lines<const char> first = sink.ahead[0];
  const Lines<const char> second = sink.ahead[sink.ahead[1].data != nullptr ? 1 : 0];
  // Setting up a line's loop would take longer than the line.
  if (extent.width * sizeof(Real) <= cache_line) {
    for (Index line = 0; line < extent.lines; ++line) {
      hwy::Prefetch(first.data + line * first.pitch);
      hwy::Prefetch(second.data + line * second.pitch);
      pour_short_line(out + line * pitch, last, streams, function, readers.line(line)...);
    }
    return;
  }
  for (Index line = 0; line < extent.lines; ++line) {
    const auto prefetch = [&](Index i) EPIFUSE_SIMD_LAMBDA {
      hwy::Prefetch(first.data + line * first.pitch + i * sizeof(Real));
      hwy::Prefetch(second.data + line * second.pitch + i * sizeof(Real));
    };
    if (streams) {
      stream_line(out + line * pitch, extent.width, prefetch, function, readers.line(line)...);
    } else {
      pour_line(out + line * pitch, last, prefetch, function, readers.line(line)...);
    }
  }
}

/// Transposes a square of quads.
template <class Real, int N = quad_lanes<Real>>
HWY_INLINE void transpose_quads([[maybe_unused]] hn::Vec<QuadTag<Real>> (&quads)[N]) {
#if HWY_TARGET != HWY_SCALAR
  const QuadTag<Real> tag;
  for (int span = 1; span < N; span *= 2) {
    hn::Vec<QuadTag<Real>> mixed[N];
    for (int k = 0; k < N / 2; ++k) {
      mixed[2 * k] = hn::InterleaveLower(tag, quads[k], quads[k + N / 2]);
      mixed[2 * k + 1] = hn::InterleaveUpper(tag, quads[k], quads[k + N / 2]);
    }
    for (int k = 0; k < N; ++k) quads[k] = mixed[k];
  }
#endif
}

}  // namespace epifuse::detail::cpu::HWY_NAMESPACE::loops
HWY_AFTER_NAMESPACE();

#endif
