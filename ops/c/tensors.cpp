// The C API's tensors. What is wrong with one is kept in it, and reported when a call uses it.
#include <algorithm>

#include <epifuse/core/error.hpp>
#include <epifuse/ops/c/description.hpp>

namespace epifuse::detail::c {
namespace {

constexpr bool is(int type, DataType same) { return type - 1 == static_cast<int>(same); }

static_assert(int{EPIFUSE_MAX_RANK} == max_rank);
static_assert(is(EPIFUSE_F32, DataType::f32) && is(EPIFUSE_F64, DataType::f64) &&
              is(EPIFUSE_F16, DataType::f16) && is(EPIFUSE_BF16, DataType::bf16) &&
              is(EPIFUSE_F8_E4M3, DataType::f8_e4m3) && is(EPIFUSE_F8_E5M2, DataType::f8_e5m2) &&
              is(EPIFUSE_E8M0, DataType::e8m0) && is(EPIFUSE_S32, DataType::s32) &&
              is(EPIFUSE_S8, DataType::s8) && is(EPIFUSE_U8, DataType::u8) && is(EPIFUSE_S64, DataType::s64));

[[noreturn]] void refuse(const char* argument, const std::string& reason) {
  throw Error(argument + (" " + reason));
}

bool is_rank(int rank) { return rank >= 0 && rank <= max_rank; }

epifuse_tensor dense(const void* data, int memory, int type, int rank, const std::int64_t* extents,
                     decltype(&Tensor::row_major) make) {
  epifuse_tensor tensor = epifuse_strided(data, memory, type, rank, extents, extents);
  if (!is_rank(tensor.rank)) return tensor;
  const Shape strides =
      make(nullptr, DataType::none, std::span(extents, static_cast<std::size_t>(rank))).strides;
  std::ranges::copy(strides.values, tensor.strides);
  return tensor;
}

}  // namespace

Memory to_memory(int memory, const char* argument) {
  if (memory == EPIFUSE_HOST_MEMORY) return Memory::host;
  if (memory == EPIFUSE_DEVICE_MEMORY) return Memory::device;
  refuse(argument,
         "is in memory " + std::to_string(memory) + ", not EPIFUSE_HOST_MEMORY or EPIFUSE_DEVICE_MEMORY");
}

Shape to_shape(const std::int64_t* values, int rank, const char* argument) {
  if (!is_rank(rank)) {
    refuse(argument,
           "has no valid shape: it needs 0 to 6 axes (2 to be transposed), each with an extent and a stride "
           "of whole elements");
  }
  return {std::span(values, static_cast<std::size_t>(rank))};
}

Tensor to_tensor(const epifuse_tensor& tensor, const char* argument) {
  if (tensor.type == EPIFUSE_NONE) {
    // Taken as left out, a tensor whose type was forgotten would silently drop its step.
    if (tensor.data != nullptr) refuse(argument, "has an address but no type");
    return {};
  }
  if (tensor.type == EPIFUSE_NUMBER || tensor.type == EPIFUSE_INTEGER)
    refuse(argument, "must be a tensor, not a number");
  if (tensor.type < EPIFUSE_F32 || tensor.type > EPIFUSE_S64)
    refuse(argument, "has type " + std::to_string(tensor.type) + ", which is not an epifuse_type");
  return {tensor.data, static_cast<DataType>(tensor.type - 1),
          to_shape(tensor.extents, tensor.rank, argument), to_shape(tensor.strides, tensor.rank, argument),
          to_memory(tensor.memory, argument)};
}

}  // namespace epifuse::detail::c

using epifuse::detail::c::dense;
using epifuse::detail::c::is_rank;

epifuse_tensor epifuse_none() { return {}; }

epifuse_tensor epifuse_strided(const void* data, int memory, int type, int rank, const int64_t* extents,
                               const int64_t* strides) {
  epifuse_tensor tensor{const_cast<void*>(data), memory, type, -1, {}, {}, 0, 0};
  if (is_rank(rank) && (rank == 0 || (extents != nullptr && strides != nullptr))) {
    tensor.rank = rank;
    std::copy_n(extents, rank, tensor.extents);
    std::copy_n(strides, rank, tensor.strides);
  }
  return tensor;
}

epifuse_tensor epifuse_row_major(const void* data, int memory, int type, int rank, const int64_t* extents) {
  return dense(data, memory, type, rank, extents, epifuse::Tensor::row_major);
}

epifuse_tensor epifuse_column_major(const void* data, int memory, int type, int rank,
                                    const int64_t* extents) {
  return dense(data, memory, type, rank, extents, epifuse::Tensor::column_major);
}

epifuse_tensor epifuse_transpose(epifuse_tensor tensor) {
  const int rank = tensor.rank;
  if (is_rank(rank) && rank >= 2) {
    std::swap(tensor.extents[rank - 1], tensor.extents[rank - 2]);
    std::swap(tensor.strides[rank - 1], tensor.strides[rank - 2]);
  } else {
    tensor.rank = -1;
  }
  return tensor;
}

epifuse_tensor epifuse_per_row(epifuse_tensor tensor) {
  if (is_rank(tensor.rank) && tensor.rank < EPIFUSE_MAX_RANK) {
    tensor.extents[tensor.rank] = 1;
    tensor.strides[tensor.rank++] = 0;
  } else {
    tensor.rank = -1;
  }
  return tensor;
}

epifuse_tensor epifuse_number(double value) { return {nullptr, 0, EPIFUSE_NUMBER, 0, {}, {}, value, 0}; }

epifuse_tensor epifuse_integer(int64_t value) { return {nullptr, 0, EPIFUSE_INTEGER, 0, {}, {}, 0, value}; }
