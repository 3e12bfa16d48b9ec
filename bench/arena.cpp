#include "arena.hpp"

namespace epifuse::bench {
namespace {

constexpr std::size_t alignment = 256;

using PoolKey = std::pair<DataType, Range>;
constexpr PoolKey output_pool = {DataType::none, Range::both_signs};

PoolKey pool_of(const Operation& operation, Slot slot, DataType type) {
  if (is_output(slot)) return output_pool;
  // Small weights keep a product where an activation is not yet flat.
  if (slot == Slot::weights) return {type, Range::small};
  const Slot argument = operation.has(Kind::backward) ? Slot::other : Slot::source;
  const bool positive =
      slot == Slot::scales || slot == Slot::variance || (operation.positive && slot == argument);
  return {type, positive ? Range::positive : Range::both_signs};
}

}  // namespace

bool Arena::reserve(Pool& pool, std::size_t bytes) {
  if (bytes <= pool.bytes) return false;
  // The slack spares a new pool for each case that is a little larger than the last.
  const std::size_t capacity = round_up(bytes + bytes / 4, alignment);
  pool = {};
  pool = {machine_.allocate(capacity), capacity};
  return true;
}

std::byte* Arena::inputs(DataType type, Range range, std::size_t bytes) {
  Pool& pool = inputs_[{type, range}];
  if (reserve(pool, bytes)) {
    machine_.fill(pool.data.get(), pool.bytes / static_cast<std::size_t>(size_of(type)), type, range);
  }
  return static_cast<std::byte*>(pool.data.get());
}

std::byte* Arena::outputs(std::size_t bytes) {
  // Touching the pages now keeps their faults out of the timings.
  if (reserve(outputs_, bytes)) machine_.poison(outputs_.data.get(), outputs_.bytes);
  return static_cast<std::byte*>(outputs_.data.get());
}

Workspace Arena::workspace(std::size_t bytes) {
  reserve(scratch_, bytes);
  return {scratch_.data.get(), bytes};
}

std::vector<Buffers> Arena::place(const Case& problem, std::size_t sets) {
  std::vector<Buffers> result(sets, describe_buffers(problem));
  std::map<PoolKey, std::vector<Buffer*>> members;
  for (Buffers& buffers : result) {
    for (const Slot slot : problem.operation->slots()) {
      members[pool_of(*problem.operation, slot, buffers[slot].type)].push_back(&buffers.at(slot));
    }
  }
  const auto shift = [&](const Buffer* buffer) {
    return static_cast<std::size_t>(problem.misalign * size_of(buffer->tensor.type));
  };
  const auto room = [&](const Buffer* buffer) {
    return round_up(shift(buffer) + buffer->span_bytes, alignment);
  };
  for (const auto& [key, buffers] : members) {
    std::size_t bytes = 0;
    for (const Buffer* buffer : buffers) bytes += room(buffer);
    std::byte* next = key == output_pool ? outputs(bytes) : inputs(key.first, key.second, bytes);
    for (Buffer* buffer : buffers) {
      buffer->tensor.data = next + shift(buffer);
      buffer->tensor.memory = machine_.memory();
      next += room(buffer);
    }
  }
  return result;
}

}  // namespace epifuse::bench
