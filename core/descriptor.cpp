#include <epifuse/core/tile/descriptor.hpp>

#include <algorithm>
#include <bit>

#include <epifuse/core/error.hpp>

namespace epifuse::detail {
namespace {

class Encoder {
 public:
  Encoder(const Program& program, int end, int capacity, FullDescriptor& descriptor)
      : geometry_(program.geometry), descriptor_(descriptor), capacity_(capacity), tail_(end) {
    descriptor.end = end;
    descriptor.streams = 0;
    descriptor.absent = 0;
    require_room();
  }

  void fill(const Slot& slot, const Step* step) {
    if (step != nullptr) {
      add(*step);
    } else {
      descriptor_.absent |= 1U << optional_slots_;
      std::fill_n(descriptor_.words + place_, words_of(slot.code), Word{0});
      place_ += words_of(slot.code);
    }
    if (slot.optional) ++optional_slots_;
  }

  void add(const Step& step) {
    StepHeader header = header_of(step.code);
    header.mode = step.mode;
    Word* const first = descriptor_.words + place_;
    Word* word = first + 1;
    if (has_operand(step.code)) {
      const Operand& operand = step.operand;
      if (step.code.op == Op::dropout) {
        word++->integer = operand.first_index;
      } else {
        word++->address = operand.data;
      }
      word++->integer = operand.outer_stride;
      word++->integer = operand.inner_stride;
      if (operand.nested) header.nested = place_strides(operand);
    }
    for (int i = 0; i < count_parameters(step.code); ++i) {
      *word++ = step.parameters[i].word;
      header.parameter_types ^= (static_cast<unsigned>(step.parameters[i].type) ^ host_value) << (4 * i);
    }
    if (step.code.transform == Transform::functor) word->address = &step.functor;
    first->integer = bit_cast<std::int64_t>(header);
    const bool whole = step.code.input == Input::tensor && step.operand.is_whole(geometry_);
    if (whole && place_ < 255 && descriptor_.streams >> 24 == 0) {
      descriptor_.streams = descriptor_.streams << 8 | static_cast<std::uint32_t>(place_ + 1);
    }
    place_ += words_of(step.code);
  }

  bool has_nested() const { return tail_ > descriptor_.end; }

 private:
  static constexpr auto host_value = static_cast<unsigned>(DataType::none);

  static StepHeader header_of(Code code) {
    StepHeader header{};
    header.op = static_cast<unsigned>(code.op);
    header.algorithm = static_cast<unsigned>(code.algorithm);
    header.type = static_cast<unsigned>(code.type);
    header.transform = static_cast<unsigned>(code.transform);
    header.input = static_cast<unsigned>(code.input);
    header.has_operand = has_operand(code);
    header.parameter_types = host_value * 0x111U;
    header.words = words_of(code);
    return header;
  }

  /// Operands with the same strides share them.
  int place_strides(const Operand& operand) {
    const int rank = geometry_.outer_rank;
    const auto same = [](std::int64_t stride, Word word) { return stride == word.integer; };
    int place = descriptor_.end;
    while (place < tail_ && !std::equal(operand.outer_strides, operand.outer_strides + rank,
                                        descriptor_.words + place, same)) {
      place += rank;
    }
    if (place == tail_) {
      tail_ += rank;
      require_room();
      for (int axis = 0; axis < rank; ++axis)
        descriptor_.words[place + axis].integer = operand.outer_strides[axis];
    }
    return place;
  }

  void require_room() const {
    if (tail_ <= capacity_) return;
    throw Error(
        "epifuse: the pipeline has too many operands with strides of their own for a kernel's 4 KB of "
        "arguments; split it into two calls");
  }

  const Geometry& geometry_;
  FullDescriptor& descriptor_;
  int capacity_;
  int place_ = 0;
  int optional_slots_ = 0;
  int tail_;
};

}  // namespace

Divider Divider::by(std::int64_t divisor) {
  const auto d = static_cast<std::uint64_t>(divisor);
  const auto shift = static_cast<int>(std::bit_width(d - 1));
  const auto quotient =
      static_cast<std::uint64_t>((static_cast<__uint128_t>((std::uint64_t{1} << shift) - d) << 64) / d);
  return {divisor, quotient + 1, static_cast<std::uint32_t>(quotient >> 32) + 1, shift};
}

Lines Lines::of(const Geometry& geometry, bool with_dividers) {
  Lines lines{geometry.inner, geometry.outer, geometry.depth, geometry.outer_rank, {}};
  for (int axis = 0; with_dividers && axis < geometry.outer_rank; ++axis) {
    lines.outer_extents[axis] = Divider::by(geometry.outer_extents[axis]);
  }
  return lines;
}

void encode(const Program& program, std::span<const Slot> slots, int capacity, FullDescriptor& descriptor) {
  int end = 0;
  for (const Slot& slot : slots) end += words_of(slot.code);
  if (slots.empty()) {
    for (const Step& step : program.steps()) end += words_of(step.code);
  }
  Encoder encoder(program, end, capacity, descriptor);
  if (slots.empty()) {
    for (const Step& step : program.steps()) encoder.add(step);
  } else if (!match(program, slots, [&](const Slot& slot, const Step* step) { encoder.fill(slot, step); })) {
    throw Error("epifuse: internal error: a call does not match the kernel compiled for it");
  }
  descriptor.lines = Lines::of(program.geometry, encoder.has_nested());
}

}  // namespace epifuse::detail
