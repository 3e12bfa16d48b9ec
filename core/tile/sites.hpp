// A tile is the U packs of V elements that one work item holds. Its sites say where those packs lie, and move
// them. A pack runs along a line; a tile's packs are evenly spaced, along one line or over several.
//
// Packs of several elements are whole, and in each operand either contiguous and aligned or one broadcast
// element. Everything else takes tiles of single elements, which go with any strides.
#pragma once

#include <cstdint>

#include <epifuse/core/tile/descriptor.hpp>
#include <epifuse/core/tile/pack.hpp>

#if defined(__HIP_DEVICE_COMPILE__)
/// For a lambda that can be long. To call it, a kernel would first copy its arguments to scratch memory.
#define EPIFUSE_INLINE_ON_AMD __attribute__((always_inline))
#else
#define EPIFUSE_INLINE_ON_AMD
#endif

namespace epifuse::detail {

/// Which rows a tile's elements belong to.
enum class Holding : std::uint8_t {
  no_rows,
  one_row,     // rows lie along the lines, and the tile is part of one
  row_a_pack,  // rows lie along the lines and are short: each pack is part of another
  row_a_lane,  // rows lie across the lines: element k of every pack is in row k
};

constexpr EPIFUSE_FUNCTION Orientation orientation_of(Holding holding) {
  return holding == Holding::no_rows      ? Orientation::none
         : holding == Holding::row_a_lane ? Orientation::across
                                          : Orientation::along;
}

/// Whether a tile's elements pass through shared memory (backends/hip/staging.hpp).
enum class Staging : std::uint8_t {
  none,
  any_rows,
  long_rows,  // a wave holds part of one row, and every operand is contiguous
};

/// Where the four consecutive indices of each of dropout's Philox calls lie in a tile.
enum class Draws : std::uint8_t {
  anywhere,
  in_packs,      // the default variant, and each pack starts a call
  across_packs,  // the default variant, and each lane of the first pack starts a call
};

/// A tile's shape as a run-time value.
struct TileShape {
  int width;
  int packs;
  Holding holding;
  /// It takes nested operands.
  bool nests;
  Staging staging = Staging::none;
  Draws draws = Draws::anywhere;

  bool staged() const { return staging != Staging::none; }
  Orientation orientation() const { return orientation_of(holding); }
  int rows() const {
    return holding == Holding::row_a_lane ? width : holding == Holding::row_a_pack ? packs : 1;
  }
};

/// Whether a kernel with this tile, compiled for `slots` or interpreting if there are none, can run the
/// program. Only a staged tile depends on the lanes of a wave.
bool fits(const Program& program, std::span<const Slot> slots, const TileShape& tile, int wave);

/// Where a tile's packs start in one operand, in elements.
struct Walk {
  std::int64_t first;
  std::int64_t step;
};

/// The same in memory, with the step in bytes.
template <class Step>
struct Cursor {
  char* first;
  Step step;

  EPIFUSE_FUNCTION char* at(int u) const {
    return u == 0 ? first : advanced(first, static_cast<Step>(u), step);
  }
};

template <int V, int U, bool Nests>
struct Sites {
  /// `fits` leaves to nesting tiles of single elements what 32 bits cannot hold: more than 2^30 packs, and
  /// long or negative steps.
  using Index = std::conditional_t<V == 1 && Nests, std::int64_t, std::uint32_t>;
  Index line;
  Index pack;
  /// The first `count` packs exist.
  int count;
  /// From one pack to the next. One of the two is 0.
  int line_step;
  int pack_step;

  EPIFUSE_FUNCTION bool active(int u) const {
    // A GPU turns several bits of a word into predicates at once.
    return U > 8 ? (static_cast<std::uint32_t>(~(~std::uint64_t{0} << count)) >> u & 1U) != 0 : u < count;
  }

  EPIFUSE_FUNCTION Wanted wanted(int u) const { return U > 8 ? Wanted(active(u)) : Wanted(u, count); }

  EPIFUSE_FUNCTION std::int64_t line_offset(const StepView& step) const {
    return Nests && step.header.nested != 0 ? step.nested_offset(line)
                                            : std::int64_t{line} * step.outer_stride();
  }

  EPIFUSE_FUNCTION Walk walk(const StepView& step) const {
    const std::int64_t pack_stride = V * step.inner_stride();
    return {line_offset(step) + std::int64_t{pack} * pack_stride,
            line_step * step.outer_stride() + pack_step * pack_stride};
  }

  /// `Moving` says that the operand has an element of its own for each of a pack's.
  template <bool Moving = false>
  EPIFUSE_FUNCTION Cursor<Index> cursor(const StepView& step, int size) const {
    const Index line_bytes = static_cast<Index>(step.outer_stride()) * size;
    const Index pack_bytes = (Moving && V > 1 ? 1 : static_cast<Index>(step.inner_stride())) * V * size;
    char* const start = Nests && step.header.nested != 0
                            ? displaced(step.data(), step.nested_offset(line) * size)
                            : advanced(step.data(), line, line_bytes);
    return {advanced(start, pack, pack_bytes), line_step * line_bytes + pack_step * pack_bytes};
  }

  /// Whether one element from each pack, taken together, can be read as a pack.
  template <class Step>
  EPIFUSE_FUNCTION bool is_one_pack(const Cursor<Step>& packs, int size) const {
    return U % 8 == 0 && packs.step == static_cast<Step>(size) && count == U &&
           reinterpret_cast<std::uintptr_t>(packs.first) % 16 == 0;
  }

  EPIFUSE_FUNCTION void prefetch(const StepView& step, int size) const {
    if constexpr (V > 1) {
      const auto packs = cursor<true>(step, size);
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) prefetch_line(wanted(u), packs.at(u));
    }
  }

  /// Reads an operand that streams from memory: `start` issues all its loads, and `wait` comes before the
  /// first `get`.
  template <int Size, bool Streamed = (V > 1)>
  struct Reader {
    std::uint32_t raw[U][pack_words(Size * V)];

    EPIFUSE_FUNCTION void start(const Sites& sites, const StepView& step) {
      const auto packs = sites.template cursor<true>(step, Size);
#if defined(EPIFUSE_DEVICE_PASS)
      if constexpr (V == 1 && Size * U % 16 == 0) {
        // A transposed operand: the tile's elements are neighbours, and other threads' are far away.
        if (sites.is_one_pack(packs, Size)) {
          std::uint32_t all[pack_words(Size * U)];
          read_pack<Size * U>(true, packs.first, all);
          EPIFUSE_UNROLL
          for (int u = 0; u < U; ++u) extract_element<Size>(all, u, raw[u]);
          return;
        }
      }
#endif
      EPIFUSE_UNROLL
      for (int u = 0; u < U; ++u) read_pack<Size * V, Streamed>(sites.wanted(u), packs.at(u), raw[u]);
    }
    EPIFUSE_FUNCTION void wait(const Sites& /*sites*/, const StepView& /*step*/) {}
    EPIFUSE_FUNCTION const std::uint32_t* get(int u) { return raw[u]; }
  };

  /// Writes an operand: `put` for any of the packs, then `finish`.
  template <int Size>
  struct Writer {
    const Sites& sites;
    Cursor<Index> packs;

    EPIFUSE_FUNCTION Writer(const Sites& of, const StepView& step)
        : sites(of), packs(of.template cursor<true>(step, Size)) {}
    EPIFUSE_FUNCTION void put(int u, const std::uint32_t* raw) const {
      write_pack<Size * V, (V > 1)>(sites.wanted(u), packs.at(u), raw);
    }
    EPIFUSE_FUNCTION void finish() const {}
  };
};

/// The compile-time shape of a tile. With `row_a_pack`, its packs go round `Rows` rows.
template <class RealType, int V, int U, Holding H = Holding::no_rows, bool Nests = V == 1, int Rows = U>
struct Tile {
  using Real = RealType;
  using Places = detail::Sites<V, U, Nests>;
  /// A derived tile may move its elements in a way of its own.
  using Sites = Places;
  using Index = typename Sites::Index;
  static constexpr int width = V;
  static constexpr int packs = U;
  static constexpr int size = U * V;
  static constexpr Holding holding = H;
  static constexpr bool has_rows = H != Holding::no_rows;
  static constexpr bool across = H == Holding::row_a_lane;
  static constexpr int rows = across ? V : H == Holding::row_a_pack ? Rows : 1;
  static constexpr TileShape shape{V, U, H, Nests};

  /// Packs that are skipped together if none of them exists. Skipping takes a branch, so it is kept to where
  /// tiles are often part empty: a row of a power-of-two number of threads fills more than half of each.
  static constexpr int batch = !has_rows || Rows < U           ? U
                               : U > 8                         ? 8
                               : H == Holding::one_row&& V > 1 ? U - 1
                                                               : U;

  static constexpr EPIFUSE_FUNCTION int row_of(int u, int k) {
    return across ? k : H == Holding::row_a_pack ? u % Rows : 0;
  }

  /// Calls visit(first, last) for ranges of packs that hold all those that exist.
  template <class Visit>
  static EPIFUSE_FUNCTION void for_each_batch(const auto& sites, const Visit& visit) {
    EPIFUSE_UNROLL
    for (int first = 0; first < U; first += batch) {
      if (first == 0 || sites.active(first)) visit(first, first + batch < U ? first + batch : U);
    }
  }

  /// Calls visit(u) for each pack that exists, and maybe for others.
  template <class Visit>
  static EPIFUSE_FUNCTION void for_each_pack(const auto& sites, const Visit& visit) {
    for_each_batch(sites, [&](int first, int last) EPIFUSE_INLINE_ON_AMD {
      EPIFUSE_UNROLL
      for (int u = first; u < last; ++u) visit(u);
    });
  }

  /// Calls visit(element, row) for the elements of those packs.
  template <class Visit>
  static EPIFUSE_FUNCTION void for_each_element(const auto& sites, const Visit& visit) {
    for_each_pack(sites, [&](int u) {
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) visit(u * V + k, row_of(u, k));
    });
  }

  /// Calls visit(element, row) for exactly the elements that exist.
  template <class Visit>
  static EPIFUSE_FUNCTION void for_each(const auto& sites, const Visit& visit) {
    for_each_pack(sites, [&](int u) {
      if (!sites.active(u)) return;
      EPIFUSE_UNROLL
      for (int k = 0; k < V; ++k) visit(u * V + k, row_of(u, k));
    });
  }
};

/// A tile whose dropout needs no branch, which lets a GPU run Philox's integer work beside an activation's.
template <class Base, Draws D>
struct DrawingTile : Base {
  static constexpr TileShape shape{Base::width,       Base::packs,   Base::holding,
                                   Base::shape.nests, Staging::none, D};
};

/// A tile whose operands stay in the first-level cache, for a kernel that reads them twice.
template <class Base>
struct RereadTile : Base {
  struct Sites : Base::Sites {
    template <int Size>
    using Reader = typename Base::Sites::template Reader<Size, false>;
  };
};

/// The tile of a kernel that takes every program of its arithmetic type and orientation.
template <class Real, Holding H = Holding::no_rows>
using UniversalTile = Tile<Real, 1, 64 / sizeof(Real), H>;

}  // namespace epifuse::detail
