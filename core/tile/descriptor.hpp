// A Program packed to travel as a kernel's argument, where 4 KB is the limit.
//
// Each step is a header word, three words for its operand if it has one (address or first index, outer
// stride, inner stride), and a word for each parameter. The strides of nested operands follow the last step.
#pragma once

#include <cstdint>
#include <span>

#include <epifuse/core/program.hpp>
#include <epifuse/core/signature.hpp>

namespace epifuse::detail {

constexpr EPIFUSE_FUNCTION std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Division by multiplication (Granlund and Montgomery), for numerators whose top bit is clear.
struct Divider {
  std::int64_t divisor;
  std::uint64_t magic;
  std::uint32_t short_magic;
  int shift;

  static Divider by(std::int64_t divisor);

  EPIFUSE_FUNCTION std::int64_t divide(std::int64_t n) const {
    const auto bits = static_cast<std::uint64_t>(n);
#if defined(__CUDA_ARCH__)
    const std::uint64_t high = __umul64hi(bits, magic);
#else
    const auto high = static_cast<std::uint64_t>(static_cast<__uint128_t>(bits) * magic >> 64);
#endif
    return static_cast<std::int64_t>((high + bits) >> shift);
  }

  EPIFUSE_FUNCTION std::uint32_t divide(std::uint32_t n) const {
#if defined(__CUDA_ARCH__)
    return (__umulhi(n, short_magic) + n) >> shift;
#else
    return (static_cast<std::uint32_t>(std::uint64_t{n} * short_magic >> 32) + n) >> shift;
#endif
  }
};

/// A Geometry, ready for kernels.
struct Lines {
  std::int64_t inner;
  std::int64_t outer;
  std::int64_t depth;
  int outer_rank;
  Divider outer_extents[max_axes - 1];

  static Lines of(const Geometry& geometry, bool with_dividers);

  template <class Index>
  EPIFUSE_FUNCTION std::int64_t nested_offset(Index line, const Word* strides) const {
    std::int64_t offset = 0;
    EPIFUSE_ROLLED
    for (int axis = 0; axis < outer_rank; ++axis) {
      const Index rest = outer_extents[axis].divide(line);
      offset +=
          std::int64_t{line - rest * static_cast<Index>(outer_extents[axis].divisor)} * strides[axis].integer;
      line = rest;
    }
    return offset;
  }
};

/// The fields that compiled chains read at run time are whole bytes.
struct StepHeader {
  std::uint16_t op : 5;
  std::uint16_t algorithm : 5;
  std::uint16_t transform : 3;
  std::uint16_t input : 2;
  std::uint16_t has_operand : 1;
  std::uint16_t type : 4;
  /// Four bits for each Parameter::type.
  std::uint16_t parameter_types : 12;
  /// Where a nested operand's strides are; 0 if it is not nested.
  std::uint16_t nested;
  std::uint8_t mode;
  std::uint8_t words;
};
static_assert(static_cast<int>(Op::block_scale) < 32 && algorithm_count <= 32);

constexpr EPIFUSE_FUNCTION int words_of(Code code) {
  return 1 + (has_operand(code) ? 3 : 0) + count_parameters(code) +
         (code.transform == Transform::functor ? 1 : 0);
}

/// Leaves 300 bytes of the 4096 for a kernel's other arguments.
inline constexpr int max_words = 448;

template <int Words>
struct Descriptor {
  Lines lines;
  /// Where the steps end.
  int end;
  /// Up to four steps whose operands come from memory, as 8 bits each for their place plus one.
  std::uint32_t streams;
  /// For a compiled chain: bit i is set if the call leaves out its optional slot number i.
  std::uint32_t absent;
  Word words[Words];
};

/// A kernel compiled for fewer words takes a prefix of this.
using FullDescriptor = Descriptor<max_words>;

/// One step of a Descriptor, read in place.
struct StepView {
  StepHeader header;
  const Word* words;
  const Word* pool;
  const Lines& lines;

  template <int Words>
  EPIFUSE_FUNCTION StepView(const Descriptor<Words>& descriptor, int place)
      : header(bit_cast<StepHeader>(descriptor.words[place].integer)),
        words(descriptor.words + place),
        pool(descriptor.words),
        lines(descriptor.lines) {}

  EPIFUSE_FUNCTION DataType type() const { return static_cast<DataType>(header.type); }
  EPIFUSE_FUNCTION char* data() const { return static_cast<char*>(const_cast<void*>(words[1].address)); }
  EPIFUSE_FUNCTION std::int64_t first_index() const { return words[1].integer; }
  EPIFUSE_FUNCTION std::int64_t outer_stride() const { return words[2].integer; }
  EPIFUSE_FUNCTION std::int64_t inner_stride() const { return words[3].integer; }

  template <class Index>
  EPIFUSE_FUNCTION std::int64_t nested_offset(Index line) const {
    return lines.nested_offset(line, pool + header.nested);
  }

  /// A parameter that is always a host value. The caller says whether the step has an operand, since a
  /// compiled chain knows that as a constant.
  template <class T>
  EPIFUSE_FUNCTION T constant(bool has_operand, int index) const {
    return Parameter{words[(has_operand ? 4 : 1) + index], DataType::none}.get<T>();
  }

  /// A parameter that may be in device memory.
  template <class T>
  EPIFUSE_FUNCTION T parameter(bool has_operand, int index) const {
    const auto type = static_cast<DataType>(header.parameter_types >> (4 * index) & 15U);
    return Parameter{words[(has_operand ? 4 : 1) + index], type}.get<T>();
  }
};

/// Calls visit(slot, step) for each slot, with null for an optional one that the program leaves out. Returns
/// whether the program's steps are the slots, less such ones.
template <class Visit>
bool match(const Program& program, std::span<const Slot> slots, const Visit& visit) {
  const Step* next = program.step_array;
  const Step* const end = next + program.count;
  for (const Slot& slot : slots) {
    // A residual does not take the place meant for a bias, where its loads would start late. But one row of
    // it looks like a bias, and reproducible rows must find the same kernel however many they are.
    const bool fills =
        next != end && slot.takes(next->code) &&
        (program.reproducible || !(slot.optional && !slot.streamed && slot.code.input == Input::tensor &&
                                   next->operand.inner_stride != 0 && next->operand.outer_stride != 0));
    if (!fills && !slot.optional) return false;
    visit(slot, fills ? next++ : nullptr);
  }
  return next == end;
}

inline bool matches(const Program& program, std::span<const Slot> slots) {
  return match(program, slots, [](const Slot&, const Step*) {});
}

/// Packs the program into at most `capacity` words, or throws. With `slots`, which it must match, each step
/// goes where a kernel compiled for them expects it. A host functor's step points into `program`.
void encode(const Program& program, std::span<const Slot> slots, int capacity, FullDescriptor& descriptor);

}  // namespace epifuse::detail
