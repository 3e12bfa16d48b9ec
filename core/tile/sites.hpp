// A tile is the U packs of V elements that one work item holds. Its sites say where those packs lie, and move
// them. Packs run along a line. There are two kinds of sites, so that the common case carries no checks.
#pragma once

#include <cstdint>

#include <epifuse/core/tile/descriptor.hpp>
#include <epifuse/core/tile/pack.hpp>

namespace epifuse::detail {

/// A tile's shape as a run-time value.
struct TileShape {
  int width;
  int packs;
  /// The kernel has PackedSites.
  bool packed;
  Orientation orientation;
};

/// Whether a kernel with this tile, compiled for `slots` or interpreting if there are none, can run the
/// program.
bool fits(const Program& program, std::span<const Slot> slots, const TileShape& tile);

/// The words that a pack is read into. A broadcast element lands after the pack's own, so that nothing
/// touches a loaded word, and waits for it, before `finish_read`.
constexpr EPIFUSE_FUNCTION int read_words(int size, int width) {
  return pack_words(size * width) + pack_words(size);
}

/// Every pack is whole, and in every operand either contiguous and aligned or one broadcast element; a
/// streamed operand is contiguous. No operand is nested. Line and pack numbers, and strides in bytes, fit in
/// 32 bits. A pack outside the tensor reads one inside it instead, so that no load needs a branch.
template <int V, int U>
struct PackedSites {
  using Index = std::uint32_t;
  Index line[U];
  Index pack[U];
  bool used[U];

  EPIFUSE_FUNCTION void place(int u, Index line_number, Index pack_number, bool inside, int /*lead*/,
                              const Lines& lines) {
    used[u] = inside && pack_number < static_cast<Index>(static_cast<std::uint64_t>(lines.inner) / V);
    line[u] = inside ? line_number : 0;
    pack[u] = used[u] ? pack_number : 0;
  }

  EPIFUSE_FUNCTION bool active(int u) const { return used[u]; }
  /// For an active pack.
  EPIFUSE_FUNCTION bool valid(int /*u*/, int /*k*/) const { return true; }
  EPIFUSE_FUNCTION bool wraps(const StepView& /*step*/, int /*u*/) const { return false; }
  EPIFUSE_FUNCTION std::int64_t position(int u) const { return std::int64_t{pack[u]} * V; }
  EPIFUSE_FUNCTION std::int64_t line_offset(const StepView& step, int u) const {
    return std::int64_t{line[u]} * step.outer_stride();
  }
  EPIFUSE_FUNCTION std::int64_t offset(const StepView& step, int u) const {
    return line_offset(step, u) + position(u) * step.inner_stride();
  }

  EPIFUSE_FUNCTION char* address(const StepView& step, int u, int size, bool contiguous) const {
    const Index line_bytes = static_cast<Index>(step.outer_stride()) * size;
    return step.data() + std::uint64_t{line[u]} * line_bytes +
           std::uint64_t{pack[u]} * (contiguous ? size * V : 0);
  }

  /// Starts the loads of N packs from number `first`; `finish_read` completes each before it is used.
  template <int Size, bool Streamed, int N, int Words>
  EPIFUSE_FUNCTION void start_read(const StepView& step, int first, std::uint32_t (&raw)[U][Words]) const {
    EPIFUSE_UNROLL
    for (int u = first; u < first + N; ++u) {
      if (Streamed || is_contiguous(step)) {
        read_pack<Size * V, Streamed>(address(step, u, Size, true), raw[u]);
      } else {
        read_pack<Size>(address(step, u, Size, false), raw[u] + pack_words(Size * V));
      }
    }
  }

  template <int Size, bool Streamed>
  EPIFUSE_FUNCTION void finish_read(const StepView& step, int /*u*/, std::uint32_t* raw) const {
    if (!Streamed && !is_contiguous(step)) replicate<Size, V>(raw + pack_words(Size * V), raw);
  }

  static EPIFUSE_FUNCTION bool is_contiguous(const StepView& step) {
    return static_cast<Index>(step.inner_stride()) != 0;
  }

  template <int Size>
  EPIFUSE_FUNCTION void write(const StepView& step, int u, const std::uint32_t* raw) const {
    if (used[u]) write_pack<Size * V, true>(address(step, u, Size, true), raw);
  }
};

/// Any operand. A pack may start before its line or end after it, with only its valid elements touched: that
/// is how packs stay aligned in the destination when lines are not. With `Wraps`, elements past the end of a
/// line may instead be the first of the next ones, provided that no operand is nested.
template <int V, int U, bool Wraps>
struct GeneralSites {
  using Index = std::int64_t;
  static constexpr std::uint32_t whole = ~0U >> (32 - V);
  Index line[U];
  Index start[U];
  /// Bit k is set if element k exists.
  std::uint32_t lanes[U];
  bool crosses[U];

  /// The line's packs start `lead` elements before it.
  EPIFUSE_FUNCTION void place(int u, Index line_number, Index pack_number, bool inside, int lead,
                              const Lines& lines) {
    line[u] = line_number;
    start[u] = pack_number * V - lead;
    lanes[u] = inside ? lanes_within(start[u], lines.inner) : 0;
    crosses[u] = false;
  }

  /// Places a pack by its number in the whole tensor, taken as one line.
  EPIFUSE_FUNCTION void place_flat(int u, Index pack_number, int lead, const Divider& inner,
                                   const Lines& lines) {
    const Index first = pack_number * V - lead;
    line[u] = inner.divide(first < 0 ? 0 : first);
    start[u] = first - line[u] * lines.inner;
    lanes[u] = lanes_within(first, lines.inner * lines.outer);
    crosses[u] = start[u] + V > lines.inner;
  }

  EPIFUSE_FUNCTION bool active(int u) const { return lanes[u] != 0; }
  EPIFUSE_FUNCTION bool valid(int u, int k) const { return (lanes[u] >> k & 1U) != 0; }
  /// The pack's elements are not evenly spaced in this operand.
  EPIFUSE_FUNCTION bool wraps(const StepView& step, int u) const {
    return Wraps && crosses[u] && !step.header.dense;
  }
  EPIFUSE_FUNCTION std::int64_t position(int u) const { return start[u]; }

  EPIFUSE_FUNCTION std::int64_t line_offset(const StepView& step, int u) const {
    return step.line_offset(line[u]);
  }
  EPIFUSE_FUNCTION std::int64_t offset(const StepView& step, int u) const {
    return line_offset(step, u) + start[u] * step.inner_stride();
  }

  /// Starts the loads of those among N packs that move whole. The others are only prefetched: assembling them
  /// would wait for memory.
  template <int Size, bool Streamed, int N, int Words>
  EPIFUSE_FUNCTION void start_read(const StepView& step, int first, std::uint32_t (&raw)[U][Words]) const {
    EPIFUSE_UNROLL
    for (int u = first; u < first + N; ++u) {
      EPIFUSE_UNROLL
      for (int i = 0; i < pack_words(Size * V); ++i) raw[u][i] = 0;
    }
    EPIFUSE_UNROLL
    for (int u = first; u < first + N; ++u) {
      const char* const address = step.data() + offset(step, u) * Size;
      if (moves_whole<Size>(step, u, address)) {
        read_pack<Size * V, Streamed>(address, raw[u]);
      } else if (N > 1 && valid(u, 0)) {
        prefetch(address);
      }
    }
  }

  template <int Size, bool Streamed>
  EPIFUSE_FUNCTION void finish_read(const StepView& step, int u, std::uint32_t* raw) const {
    const char* const first = step.data() + offset(step, u) * Size;
    if (!active(u) || moves_whole<Size>(step, u, first)) return;
    if (!Streamed && step.inner_stride() == 0 && !wraps(step, u)) {
      std::uint32_t element[pack_words(Size)];
      read_pack<Size>(first, element);
      return replicate<Size, V>(element, raw);
    }
    for_each_element<Size>(step, u, first,
                           [&](const char* address, int k) { read_element<Size>(address, raw, k); });
  }

  template <int Size>
  EPIFUSE_FUNCTION void write(const StepView& step, int u, const std::uint32_t* raw) const {
    char* const first = step.data() + offset(step, u) * Size;
    if (moves_whole<Size>(step, u, first)) {
      write_pack<Size * V, true>(first, raw);
      return;
    }
    if (!active(u)) return;
    for_each_element<Size>(step, u, first,
                           [&](char* address, int k) { write_element<Size>(address, raw, k); });
  }

 private:
  static EPIFUSE_FUNCTION std::uint32_t lanes_within(Index first, Index length) {
    if (first >= length) return 0;
    const int head = first < 0 ? static_cast<int>(-first) : 0;
    const int tail = length - first < V ? V - static_cast<int>(length - first) : 0;
    return whole << head & whole >> tail;
  }

  template <int Size>
  EPIFUSE_FUNCTION bool moves_whole(const StepView& step, int u, const char* first) const {
    return lanes[u] == whole && step.inner_stride() == 1 && !wraps(step, u) &&
           reinterpret_cast<std::uintptr_t>(first) % pack_alignment(Size * V) == 0;
  }

  template <int Size, class Byte, class Visit>
  EPIFUSE_FUNCTION void for_each_element(const StepView& step, int u, Byte* address,
                                         const Visit& visit) const {
    if (step.inner_stride() == 1 && !wraps(step, u)) {
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) {
        if (valid(u, k)) visit(address + k * Size, k);
      }
      return;
    }
    const std::int64_t inner = step.lines.inner;
    const std::int64_t stride = step.inner_stride() * Size;
    const std::int64_t jump = step.outer_stride() * Size - (inner - 1) * stride;
    const int period = inner < V ? static_cast<int>(inner) : V;
    int left = wraps(step, u) ? static_cast<int>(inner - start[u]) : V;
    EPIFUSE_UNROLL
    for (int k = 0; k < V; ++k) {
      if (valid(u, k)) visit(address, k);
      const bool line_ends = Wraps && --left == 0;
      address += line_ends ? jump : stride;
      if (line_ends) left = period;
    }
  }
};

/// The compile-time shape of a tile. With rows `across` the lines, each lane of a pack is another row.
template <class RealType, int V, int U, bool Packed, Orientation O = Orientation::none>
struct Tile {
  using Real = RealType;
  using Sites = std::conditional_t<Packed, PackedSites<V, U>, GeneralSites<V, U, O == Orientation::none>>;
  static constexpr int width = V;
  static constexpr int packs = U;
  static constexpr int size = U * V;
  static constexpr bool packed = Packed;
  static constexpr bool has_rows = O != Orientation::none;
  static constexpr bool across = O == Orientation::across;
  static constexpr int rows = across ? V : 1;
  static constexpr TileShape shape{V, U, Packed, O};
  static_assert(size <= 32, "a tile's dropout flags fill one word");

  static constexpr EPIFUSE_FUNCTION int row_of(int k) { return across ? k : 0; }

  /// Calls visit(element, row) for each element that exists.
  template <class Visit>
  static EPIFUSE_FUNCTION void for_each(const Sites& sites, const Visit& visit) {
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) {
      if (!sites.active(u)) continue;
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) {
        // Across, a lane that does not exist is a row of its own, and spoils no other.
        if (across || sites.valid(u, k)) visit(u * V + k, row_of(k));
      }
    }
  }
};

/// The tile of a kernel that takes every program of its arithmetic type and orientation.
template <class Real, Orientation O>
using UniversalTile = Tile<Real, 16 / sizeof(Real), 4, false, O>;

/// How many elements before each line its first pack starts, so that packs are aligned in the lead operand.
struct Peel {
  int first = 0;
  int step = 0;

  static Peel of(const Program& program, int width);

  EPIFUSE_FUNCTION int lead(std::int64_t line, int width) const {
    return static_cast<int>((static_cast<std::uint32_t>(first) + static_cast<std::uint32_t>(line) * step) &
                            (width - 1));
  }
  /// The packs that cover any line.
  std::int64_t packs(std::int64_t inner, int width) const {
    return (inner + (step == 0 ? first : width - 1) + width - 1) / width;
  }
};

}  // namespace epifuse::detail
