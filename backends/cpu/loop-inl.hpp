// The loop that every element-wise kernel is made of, and the readers of its inputs.
// Highway includes this file once per target, hence the toggling guard.
#if defined(EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#undef EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#else
#define EPIFUSE_BACKENDS_CPU_LOOP_INL_HPP
#endif

#include <epifuse/backends/cpu/targets.hpp>

#include <hwy/highway.h>

#include <algorithm>

#include <epifuse/backends/cpu/kernels.hpp>

// A lambda does not inherit the instruction set of the function around it.
#undef EPIFUSE_SIMD_LAMBDA
#define EPIFUSE_SIMD_LAMBDA HWY_ATTR __attribute__((always_inline))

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
  const Real* data;
  Index pitch;

  HWY_INLINE explicit Reader(const Block<Real>& block) : data(block.data), pitch(block.pitch) {}

  /// The lines read as well as one long line.
  HWY_INLINE bool joins(Index width) const { return pitch == (Splat ? 0 : width); }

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
