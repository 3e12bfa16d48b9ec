// The image of b that a warpgroup multiplies by.
//
// An image is a tile of columns, as chunks of terms. In a chunk each column is a line of 128 bytes, whose
// eight packs are swizzled. Lane t of a quad receives the sums of lines 8 j + 2 t and 8 j + 2 t + 1, for
// every j. The columns are dealt to the lines so that those sums are neighbours in memory, and need no
// exchange.
#pragma once

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/tile/pack.hpp>

namespace epifuse::detail::hip {

inline constexpr int chunk_line_bytes = 128;

/// Where a pack of a line lies in its chunk.
EPIFUSE_DEVICE int swizzled(int line, int pack) { return line * chunk_line_bytes + (pack ^ (line & 7)) * 16; }

/// b, as lines in global memory.
struct Weights {
  char* data;
  /// In bytes.
  std::int64_t line_stride;
  std::int64_t element_stride;
  /// The lines run along k, and not over the columns.
  bool k_major;
  /// Each line is whole packs, contiguous and aligned.
  bool in_packs;
  int n;
  int k;

  /// An image is written in squares, whose side is a pack.
  static constexpr EPIFUSE_FUNCTION int squares(int size, int columns, int chunks) {
    return size * columns * chunks / 2;
  }

  /// Writes a square of the image from `first_column` on. Elements have `Size` bytes, and each lane is to
  /// receive runs of `Run` columns.
  template <int Size, int Columns, int Run>
  EPIFUSE_DEVICE void arrange(unsigned square, int first_column, unsigned char* image) const {
    constexpr int side = 16 / Size;
    // Neighbouring threads read neighbouring packs, and write to different banks.
    const unsigned chunk = square / squares(Size, Columns, 1);
    const unsigned place = square % squares(Size, Columns, 1);
    const unsigned column = (k_major ? place / 8 : place % 4 + place / 32 * 4) * side;
    const unsigned pack = (k_major ? place : place / 4) % 8;
    std::uint32_t lines[side][4];
    read<Size>(first_column + column, (8 * chunk + pack) * side, lines);
    if (!k_major) transpose<Size>(lines);
    EPIFUSE_UNROLL
    for (int i = 0; i < side; ++i) {
      const unsigned in_lane = (column + i) / (4 * Run) * Run + (column + i) % Run;
      const unsigned line = in_lane / 2 * 8 + (column + i) / Run % 4 * 2 + in_lane % 2;
      *reinterpret_cast<Chunk<16>::Type*>(image + chunk * Columns * chunk_line_bytes + swizzled(line, pack)) =
          Chunk<16>::from(lines[i]);
    }
  }

 private:
  /// Makes `element`, whose spare bits are 0, number `i` of a pack that is being filled in order.
  template <int Size>
  static EPIFUSE_DEVICE void append(const std::uint32_t* element, int i, std::uint32_t* raw) {
    EPIFUSE_UNROLL
    for (int word = 0; word < pack_words(Size); ++word) {
      std::uint32_t& to = raw[i * Size / 4 + word];
      to = i * Size % 4 == 0 ? element[word] : to | element[word] << (i * Size % 4 * 8);
    }
  }

  template <int Size, int Side>
  EPIFUSE_DEVICE void read(int column, int term, std::uint32_t (&lines)[Side][4]) const {
    const int line = k_major ? column : term;
    const int position = k_major ? term : column;
    const int length = (k_major ? k : n) - position;
    const int count = length > 0 ? (k_major ? n : k) - line : 0;
    char* const first = displaced(data, line * line_stride + position * element_stride);
    if (in_packs) {
      EPIFUSE_UNROLL
      for (int i = 0; i < Side; ++i) read_pack<16>({i, count}, displaced(first, i * line_stride), lines[i]);
      return;
    }
    EPIFUSE_UNROLL
    for (int i = 0; i < Side; ++i) {
      EPIFUSE_UNROLL
      for (int j = 0; j < Side; ++j) {
        std::uint32_t element[pack_words(Size)];
        read_pack<Size>({j, i < count ? length : 0}, displaced(first, i * line_stride + j * element_stride),
                        element);
        append<Size>(element, j, lines[i]);
      }
    }
  }

  template <int Size, int Side>
  static EPIFUSE_DEVICE void transpose(std::uint32_t (&lines)[Side][4]) {
    std::uint32_t turned[Side][4];
    EPIFUSE_UNROLL
    for (int i = 0; i < Side * Side; ++i) {
      std::uint32_t element[pack_words(Size)];
      extract_element<Size>(lines[i % Side], i / Side, element);
      if constexpr (Size < 4) element[0] &= (1U << 8 * Size) - 1;
      append<Size>(element, i % Side, turned[i / Side]);
    }
    EPIFUSE_UNROLL
    for (int i = 0; i < 4 * Side; ++i) lines[i / 4][i % 4] = turned[i / 4][i % 4];
  }
};

}  // namespace epifuse::detail::hip
