#include <epifuse/backends/cpu/multiplication.hpp>

#include <cstdlib>
#include <numeric>

#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/core/tile/memory.hpp>

namespace epifuse::detail::cpu {
namespace {

/// Matrices up to this size are taken to be in the second-level cache.
constexpr std::int64_t near_bytes = 512 << 10;
/// Scalars whose terms are further apart would crowd a few sets of the caches.
constexpr std::int64_t most_depth_stride_bytes = 512;
/// Fewer lines do not repay packing the vectors.
constexpr std::int64_t least_packed_lines = 13;
/// Packing a block takes so many lines of its source at a time.
constexpr int packed_together = 32;

template <class Real>
bool reads_in_place(const Factor& vectors, std::int64_t lines) {
  return lines < least_packed_lines && vectors.type == data_type_of<Real> && vectors.stride == 1;
}

Lookahead lookahead(const Factor& factor, std::int64_t count, std::int64_t depth) {
  const std::int64_t size = size_of(factor.type);
  if (factor.depth_stride == 1) return {factor.data, count, depth * size, factor.stride * size};
  if (factor.stride == 1) return {factor.data, depth, count * size, factor.depth_stride * size};
  return {};
}

/// Cuts a product into `pieces` rectangles, with as little packing as may be. Returns how many lie side by
/// side.
std::int64_t pieces_across(const Oriented& product, std::int64_t pieces, int strip) {
  // What bringing in a line of scalars, or a position's vectors, costs in multiply-adds of one element.
  constexpr std::int64_t fetch_cost = 16;
  const auto cost = [&](std::int64_t across) {
    return (divide_up(product.lines, pieces / across) + 2 * fetch_cost) *
           (divide_up(product.width, across * strip) * strip + fetch_cost);
  };
  std::int64_t best = 1;
  for (std::int64_t across = 2; across <= pieces; ++across) {
    if (pieces % across == 0 && cost(across) < cost(best)) best = across;
  }
  return best;
}

template <class Real>
void multiply_as(const Product& product, const Kernels<Real>& kernels, const Threads& threads) {
  const std::int64_t count = threads_for_product(threads, product, 1);
  const std::int64_t pieces = product.count() >= 8 * count ? 1 : count / std::gcd(count, product.count());
  const std::int64_t across = pieces_across(Oriented(product, 0), pieces, kernels.strip);
  spread(threads, count, product.count() * pieces, [&](Range units) {
    Multiplication<Real> multiplication(kernels);
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const Oriented whole(product, unit / pieces);
      const Range strips = share(divide_up(whole.width, kernels.strip), across, unit % across);
      multiplication.run(
          whole.piece(share(whole.lines, pieces / across, unit % pieces / across),
                      {strips.begin * kernels.strip, std::min(strips.end * kernels.strip, whole.width)}),
          Distant::of(product));
    }
  });
}

}  // namespace

Factor Factor::from(std::int64_t index, std::int64_t k) const {
  const std::int64_t offset = (index * stride + k * depth_stride) * size_of(type);
  return {displaced(const_cast<char*>(data), offset), type, stride, depth_stride};
}

Oriented::Oriented(const Product& product, std::int64_t index) : c_type(product.c.type) {
  const Product::One one = product.at(index);
  const Matrices& a = product.a;
  const Matrices& b = product.b;
  // A single row or column lies either way. It takes the one that transposes no matrix.
  turned = product.n == 1   ? a.row_stride == 1
           : product.m == 1 ? b.column_stride != 1
                            : product.c.column_stride != 1;
  scalars = {displaced(a.data, one.a * size_of(a.type)), a.type, a.row_stride, a.column_stride};
  vectors = {displaced(b.data, one.b * size_of(b.type)), b.type, b.column_stride, b.row_stride};
  if (turned) std::swap(scalars, vectors);
  lines = turned ? product.n : product.m;
  pitch = width = turned ? product.m : product.n;
  depth = one.k;
  // Factors without terms may have a null address, which must not be stepped through.
  if (depth == 0) scalars.stride = vectors.stride = 0;
  c = product.c.data + one.c * size_of(c_type);
}

Oriented Oriented::piece(Range of_lines, Range of_positions) const {
  Oriented part = *this;
  part.scalars = scalars.from(of_lines.begin, 0);
  part.vectors = vectors.from(of_positions.begin, 0);
  part.lines = of_lines.end - of_lines.begin;
  part.width = of_positions.end - of_positions.begin;
  part.c = displaced(c, (of_lines.begin * pitch + of_positions.begin) * size_of(c_type));
  return part;
}

Distant Distant::of(const Product& product) {
  const auto is_distant = [&](const Matrices& matrices, std::int64_t rows, std::int64_t columns) {
    for (int axis = 0; axis < product.batch_rank; ++axis) {
      if (matrices.batch_strides[axis] != 0) rows *= product.batch_extents[axis];
    }
    return rows * columns > near_bytes / size_of(matrices.type);
  };
  return {is_distant(product.a, product.m, product.k), is_distant(product.b, product.k, product.n),
          is_distant(product.c, product.m, product.n)};
}

template <class Real>
std::int64_t Multiplication<Real>::tiles(std::int64_t lines, std::int64_t width) const {
  return divide_up(lines, kernels_.tile_lines) * divide_up(width, kernels_.strip);
}

template <class Real>
void Multiplication<Real>::run(const Oriented& product, Distant distant, std::span<const Lookahead> wanted) {
  if (product.lines <= 0 || product.width <= 0) return;
  // Only the last, partial vector then needs packing.
  if (const std::int64_t whole = product.width / kernels_.lanes * kernels_.lanes;
      whole > 0 && whole < product.width && reads_in_place<Real>(product.vectors, product.lines)) {
    run(product.piece({0, product.lines}, {0, whole}), distant, wanted);
    return run(product.piece({0, product.lines}, {whole, product.width}), distant);
  }
  constexpr auto size = static_cast<std::int64_t>(sizeof(Real));
  const std::int64_t deepest = std::clamp<std::int64_t>(product.depth, 1, block_depth);
  const std::int64_t widest = packed_bytes / size / deepest / kernels_.strip * kernels_.strip;
  const std::int64_t block_width =
      divide_up(product.width, divide_up(product.width, widest) * kernels_.strip) * kernels_.strip;
  const std::int64_t depth_blocks = std::max<std::int64_t>(divide_up(product.depth, block_depth), 1);

  enum { next_vectors, next_scalars, next_c, first_wanted };
  Lookahead ahead[first_wanted + max_wanted];
  for (std::size_t i = 0; i < wanted.size(); ++i)
    (ahead[first_wanted + i] = wanted[i]).over(depth_blocks * tiles(product.lines, product.width));
  BlockProduct<Real> block = {};
  block.integers = product.c_type == DataType::s32;
  block.paired = block.integers && kernels_.pair_terms != nullptr;
  block.ahead = {ahead, first_wanted + wanted.size()};

  for (std::int64_t position = 0; position < product.width; position += block_width) {
    const std::int64_t width = std::min(block_width, product.width - position);
    for (std::int64_t k = 0; k < depth_blocks * block_depth; k += block_depth) {
      const auto depth = static_cast<int>(std::min<std::int64_t>(block_depth, product.depth - k));
      block.depth = block.paired ? (depth + 1) / 2 : depth;
      block.extent.width = static_cast<int>(width);
      block.adds = k > 0;
      place_vectors(product.vectors.from(position, k), product.lines, depth, block);

      const std::int64_t next_k = k + block_depth < product.depth ? k + block_depth : 0;
      const std::int64_t next_position = next_k == 0 ? position + width : position;
      const std::int64_t next_depth = std::min<std::int64_t>(block_depth, product.depth - next_k);
      const bool is_last = next_position == product.width;
      if (product.turned ? distant.a : distant.b && !is_last) {
        ahead[next_vectors] = lookahead(product.vectors.from(next_position, next_k), width, next_depth)
                                  .over(tiles(product.lines, width));
      }
      for (std::int64_t line = 0, end = 0; line < product.lines; line = end) {
        end = std::min(line + group_lines, product.lines);
        block.extent.lines = static_cast<int>(end - line);
        block.c = {reinterpret_cast<Real*>(product.c) + line * product.pitch + position, product.pitch};
        place_scalars(product.scalars.from(line, k), depth, block);

        const bool wraps = end == product.lines && !is_last;
        const std::int64_t next_line = wraps ? 0 : end;
        const std::int64_t next_lines =
            std::min<std::int64_t>(group_lines, product.lines - (end == product.lines ? 0 : end));
        const std::int64_t turns = tiles(end - line, width);
        if (product.turned ? distant.b : distant.a) {
          const bool ends = end == product.lines;
          ahead[next_scalars] = lookahead(product.scalars.from(next_line, ends ? next_k : k), next_lines,
                                          ends ? next_depth : depth)
                                    .over(turns);
        }
        if (distant.c) {
          const std::int64_t first = next_line * product.pitch + (wraps ? next_position : position);
          ahead[next_c] =
              Lookahead(displaced(product.c, first * size), next_lines, width * size, product.pitch * size)
                  .over(turns);
        }
        kernels_.multiply(block);
      }
    }
  }
}

template <class Real>
void Multiplication<Real>::place_vectors(const Factor& vectors, std::int64_t lines, int depth,
                                         BlockProduct<Real>& block) {
  const int width = block.extent.width;
  const int strip = kernels_.strip;
  const int padded = static_cast<int>(divide_up(width, kernels_.lanes)) * kernels_.lanes;
  if (reads_in_place<Real>(vectors, lines) && padded == width) {
    block.vectors = {reinterpret_cast<const Real*>(vectors.data), vectors.depth_stride};
    block.strip_stride = strip;
    return;
  }
  const int pitch = std::min(strip, padded);
  block.vectors = {vectors_.data, pitch};
  block.strip_stride = std::int64_t{pitch} * depth;
  const Packed wanted = {vectors, width, depth};
  if (packed_ == wanted) return;
  packed_ = wanted;
  // Whatever else lay in the spare lanes might be subnormal, and slow.
  if (padded > width)
    std::fill_n(vectors_.data + (width - 1) / strip * block.strip_stride, block.strip_stride, Real{0});
  for (int k = 0; k < depth; k += packed_together) {
    Real* out = vectors_.data + k * pitch;
    for (int position = 0; position < width; position += strip, out += block.strip_stride) {
      const Extent extent = {std::min(packed_together, depth - k), std::min(strip, width - position)};
      copy(vectors.from(position, k), {0, vectors.stride, vectors.depth_stride, extent}, {out, pitch});
    }
  }
  for (int position = 0; block.paired && position < width; position += strip)
    kernels_.pair_terms({depth, pitch}, false,
                        {vectors_.data + position / strip * block.strip_stride, pitch});
}

template <class Real>
void Multiplication<Real>::place_scalars(const Factor& scalars, int depth, BlockProduct<Real>& block) {
  if (scalars.type == data_type_of<Real> &&
      std::abs(scalars.depth_stride) * size_of(scalars.type) <= most_depth_stride_bytes) {
    block.scalars = reinterpret_cast<const Real*>(scalars.data);
    block.line_stride = scalars.stride;
    block.depth_stride = scalars.depth_stride;
    return;
  }
  // The copy keeps the direction of its source.
  const int lines = block.extent.lines;
  const bool by_depth = scalars.stride == 1;
  block.scalars = scalars_.data;
  block.line_stride = by_depth ? 1 : depth + max_lanes;
  block.depth_stride = by_depth ? group_lines : 1;
  if (depth == 0) return;
  const Extent extent = by_depth ? Extent{depth, lines} : Extent{lines, depth};
  const Lines<Real> out = {scalars_.data, by_depth ? block.depth_stride : block.line_stride};
  copy(scalars,
       {0, by_depth ? 1 : scalars.depth_stride, by_depth ? scalars.depth_stride : scalars.stride, extent},
       out);
  if (block.paired) kernels_.pair_terms(extent, !by_depth, out);
}

template <class Real>
void Multiplication<Real>::copy(const Factor& from, const Patch& patch, Lines<Real> out) const {
  const auto [lines, width] = patch.extent;
  if (patch.stride == 1) return kernels_.widen(from.type, patch.extent, {from.data, patch.pitch}, out);
  if (patch.pitch == 1 && from.type == data_type_of<Real>)
    return kernels_.transpose({width, lines}, {reinterpret_cast<const Real*>(from.data), patch.stride}, out);
  Buffer<Real> staged;
  const int together = tile_capacity<Real> / width;
  for (int line = 0; line < lines; line += together) {
    const Extent extent = {std::min(together, lines - line), width};
    transfer_.read(from.type, from.data, {line * patch.pitch, patch.stride, patch.pitch, extent},
                   staged.data);
    kernels_.widen(data_type_of<Real>, extent, {staged.data, width},
                   {out.data + line * out.pitch, out.pitch});
  }
}

template class Multiplication<float>;
template class Multiplication<double>;

std::int64_t threads_for_product(const Threads& threads, const Product& product, int other_cost) {
  constexpr double multiply_adds_a_copy = 8;
  constexpr double ample_work = 0x1p40;
  // Lanes that a thin product leaves empty take time too.
  const auto padded = [](std::int64_t extent) { return static_cast<double>(extent) + max_lanes / 2.0; };
  const double cost = static_cast<double>(product.k) * size_of(product.c.type) / 4 / multiply_adds_a_copy;
  const double work =
      static_cast<double>(product.batches()) * padded(product.m) * padded(product.n) * (cost + other_cost);
  return threads_for(threads, static_cast<std::int64_t>(std::min(work, ample_work)), 1);
}

void add_parts(const ColumnSums& parts, const Threads& threads) {
  spread(threads, threads_for(threads, parts.slots * parts.columns, 4), parts.columns, [&](Range columns) {
    for (std::int64_t index = columns.begin; index < columns.end; ++index) {
      double total = 0;
      for (std::int64_t slot = 0; slot < parts.slots; ++slot) total += parts.partial(slot, index);
      parts.finish(index, total);
    }
  });
}

void multiply(const Product& product, int instruction_set, const Threads& threads) {
  const KernelSet& kernels = kernels_for(instruction_set);
  if (product.c.type == DataType::f64) {
    multiply_as(product, kernels.f64, threads);
  } else {
    multiply_as(product, kernels.f32, threads);
  }
}

}  // namespace epifuse::detail::cpu
