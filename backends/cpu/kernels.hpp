// The SIMD loops over one tile, as a table for each instruction set. Everything else in the backend is
// compiled once and reaches them through that table.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <epifuse/core/steps.hpp>

namespace epifuse::detail::cpu {

/// A tile's values, and a few operands' beside them, stay in the first-level cache.
inline constexpr int tile_bytes = 12288;

template <class Real>
inline constexpr int tile_capacity = tile_bytes / sizeof(Real);

/// The most rows that are worked on together.
inline constexpr int max_panel_rows = 1024;

/// The most lanes of any instruction set. Every buffer has this many spare elements at its end.
inline constexpr int max_lanes = 16;

inline constexpr int cache_line = 64;

/// Uninitialised room for `Size` values that whole vectors may overrun.
template <class T, int Size = tile_capacity<T>>
struct alignas(64) Buffer {
  T data[Size + max_lanes];
};

struct Extent {
  int lines;
  int width;

  int size() const { return lines * width; }
};

/// Lines of consecutive values, `pitch` elements apart.
template <class T>
struct Lines {
  T* data;
  std::int64_t pitch;
};

/// An input of a loop. With `splat`, each line has one value, which stands for all of its positions.
template <class Real>
struct Block {
  const Real* data;
  std::int64_t pitch;
  bool splat = false;

  Block from(std::int64_t line) const { return {data + line * pitch, pitch, splat}; }
};

/// The output of a loop that may be the only one to touch memory for a while, and so keeps memory busy.
template <class Real>
struct Sink {
  Real* data;
  std::int64_t pitch;
  /// The loop may store past the caches.
  bool streams = false;
  /// What later tiles will read, or null. The loop prefetches these lines in step with its own.
  Lines<const char> ahead[2] = {};

  Sink from(std::int64_t line) const {
    return {data + line * pitch,
            pitch,
            streams,
            {{ahead[0].data + line * ahead[0].pitch, ahead[0].pitch},
             {ahead[1].data + line * ahead[1].pitch, ahead[1].pitch}}};
  }
};

/// The type in which a loop computes on elements stored as T.
template <class T>
using Arithmetic = std::conditional_t<sizeof(T) == 8, double, float>;

/// An activation of a few instructions.
constexpr bool is_cheap(Algorithm algorithm) {
  using enum Algorithm;
  constexpr Algorithm cheap[] = {relu, square, abs, linear, clip, clip_v2, hardsigmoid, hardswish, round};
  return std::ranges::find(cheap, algorithm) != std::end(cheap);
}

/// The forms beside which separate conversions would take much of the time: the cheap ones, and those that
/// are one root or one division.
constexpr bool has_16_bit_loop(Algorithm algorithm, Form form) {
  return is_cheap(algorithm) || (algorithm == Algorithm::sqrt && form != Form::derivative) ||
         (algorithm == Algorithm::log && form == Form::derivative);
}

/// v = f(in * scale + bias) * factor + addend, without the blocks that are null. The first product and sum
/// round once. All but `in` may be splat. A derivative takes no scale or bias.
template <class T>
struct ElementRun {
  Block<T> in, scale, bias, factor, addend;
  /// A built-in form, or `none`.
  Transform transform;
  Algorithm algorithm;
  Arithmetic<T> alpha, beta;
};

template <class T>
using ElementKernel = void (*)(Extent, const ElementRun<T>&, const Sink<T>&);

/// A reduction has one result for each line, or one for each position.
enum class Per : std::uint8_t { line, position };

/// What is known of each row of a panel: RowState's fields, as arrays.
template <class Real>
struct PanelStatistics {
  Buffer<Real, max_panel_rows> centre, shift, variance, inv_std;
};

/// v = ((v - centre) - shift) * inv_std * gamma + beta. The first three are all splat or all not.
template <class Real>
struct Normalization {
  Block<Real> centre, shift, inv_std, gamma, beta;
};

/// v = inv_std * (v - average - h * product). The last three are all splat or all not.
template <class Real>
struct Projection {
  Block<Real> h, inv_std, average, product;
};

/// A norm's forward pass over whole rows, one a line. Gamma and beta may be splat.
template <class Real>
struct ForwardRows {
  Block<Real> v, gamma, beta;
  bool centred;
  Real epsilon;
};

/// Its backward pass. The columns' sums of v and of v h go to Buffers as long as a row.
template <class Real>
struct BackwardRows {
  Block<Real> v, x, gamma;
  bool centred;
  Real* sums;
  Real* products;
};

/// Each row's means of v times gamma, and of that times h.
template <class Real>
struct PanelMeans {
  Buffer<Real, max_panel_rows> averages, products;
};

/// How many rows those two reduce before they write any, when each has this many inputs.
template <class Real>
int rows_in_flight(int width, int inputs) {
  return std::max(tile_capacity<Real> / (inputs * width), 1);
}

/// `runs` sequences of `groups` aligned groups of four logical indices. Run r starts with the group that
/// holds index `first + r * pitch`.
struct Draw {
  DropoutVariant variant;
  std::uint32_t least_kept;
  std::uint64_t seed;
  std::uint64_t offset;
  std::uint64_t first;
  std::uint64_t pitch;
  int runs;
  int groups;
};

/// The most groups of one Draw, and the flags that it may write.
inline constexpr int max_draw_groups = tile_capacity<float> / 4 + 64;
inline constexpr int max_draw_flags = 4 * max_draw_groups + 8 * max_lanes;

/// Whether f32 arithmetic found this variance plus epsilon without overflow or harmful underflow.
inline constexpr float least_trusted = 0x1p-100F;
inline constexpr float most_trusted = 0x1p127F;

/// Measures again, in f64, each of rows [first, last) whose variance is not to be trusted. Row r of `v` is
/// its line r, or its position r.
template <class Real>
void remeasure(Per, int columns, const Block<Real>& v, bool centred, Real epsilon, int first, int last,
               PanelStatistics<Real>&);

template <class Real>
struct BlockProduct;

/// The element-wise loops, from `combine` to `project`, work in whole vectors and may work in place. Lines
/// narrower than a vector must therefore follow each other with no gap, and a tile smaller than a vector must
/// be in Buffers. Only blocks that say so may be splat. The other loops touch nothing outside their extent,
/// except that per-row outputs are Buffers.
template <class Real>
struct Kernels {
  using In = const Block<Real>&;
  using Out = Lines<Real>;

  int lanes;
  /// The lines and the positions of a product's register tile.
  int tile_lines;
  int strip;

  /// `w` may be splat in these five.
  void (*combine)(Op op, Extent, In v, In w, Out);
  void (*multiply_add)(Extent, In v, In w, In addend, Out);
  void (*add_scaled)(Extent, In v, In w, Real scale, Real zero_point, Out);
  void (*select)(Extent, In v, In w, In keep, Out);
  void (*apply_mask)(Extent, In v, In w, Real scale, Real dropped, Out);
  void (*normalize)(Extent, In v, const Normalization<Real>&, const Sink<Real>&);
  void (*project)(Extent, In v, const Projection<Real>&, const Sink<Real>&);

  ElementKernel<Real> run_elements;

  /// Lines are at least a vector wide in these two, which may work in place.
  void (*forward_rows)(Extent, const ForwardRows<Real>&, PanelStatistics<Real>&, const Sink<Real>&);
  void (*backward_rows)(Extent, const BackwardRows<Real>&, const PanelStatistics<Real>&, const Sink<Real>&);

  /// The two passes of `backward_rows` over some columns of the rows, which may also be the positions. Lines
  /// are at least a vector wide. Only the second pass sums the columns, and it may work in place.
  void (*average_gradients)(Per, Extent, const BackwardRows<Real>&, const PanelStatistics<Real>&,
                            PanelMeans<Real>&);
  void (*project_gradients)(Per, Extent, const BackwardRows<Real>&, const PanelStatistics<Real>&,
                            const PanelMeans<Real>&, const Sink<Real>&);

  /// Sets the statistics. Returns false if some row's variance is not to be trusted.
  bool (*measure)(Per, Extent, In v, bool centred, Real epsilon, PanelStatistics<Real>&);
  /// `weight` times the sums of v and, unless `h` is null, of v h.
  void (*sum)(Per, Extent, In v, const Block<Real>* h, Real weight, Real* sums, Real* products);
  /// The largest magnitudes, rounded down to a power of two. A NaN counts as infinite.
  void (*largest)(Per, Extent, In v, Real* out);
  void (*accumulate)(int count, const Real* terms, double* totals);

  void (*multiply)(const BlockProduct<Real>&);
  /// Turns terms 2 k and 2 k + 1, small whole numbers, into two s16 in the place of term k. The terms run
  /// along the lines or over them, and there is room for one more. Null where pairs multiply no faster.
  void (*pair_terms)(Extent, bool along, Lines<Real>);

  void (*widen)(DataType, Extent, Lines<const void> in, Out);
  void (*narrow)(DataType, Extent, Lines<const Real> in, Lines<void> out);
  /// `extent` is the input's.
  void (*transpose)(Extent extent, Lines<const Real> in, Out);
  /// Writes any block, splat or not, to a Buffer with no gaps.
  void (*expand)(Extent, In block, Real* out);
  /// Copies past the caches. `fence` must follow before another thread reads the result.
  void (*stream)(const void* in, void* out, std::size_t bytes);
  void (*fence)();
  /// Writes 1 for each index that dropout keeps and 0 for the others, run after run.
  void (*draw)(const Draw&, float* flags);
};

struct KernelSet {
  Kernels<float> f32;
  Kernels<double> f64;
  /// These take no function or one that `has_16_bit_loop`. They are null where the instruction set has no
  /// such loops.
  ElementKernel<Half> f16;
  ElementKernel<BFloat16> bf16;
};

/// `instruction_set` indexes `instruction_sets()`.
const KernelSet& kernels_for(int instruction_set);

}  // namespace epifuse::detail::cpu
