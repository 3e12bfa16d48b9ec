// What can stand as a source, an operand, an output or a scalar, and how each becomes a plain descriptor.
// Views are recognised by their members, so stages can be built in files that do not include Kokkos.
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include <epifuse/core/call.hpp>
#include <epifuse/core/error.hpp>

namespace epifuse {

/// An optional argument that is left out.
struct None {};
inline constexpr None none;

template <class T>
concept View = requires(const T& view) {
  typename T::memory_space;
  typename T::value_type;
  view.data();
  view.extent(0);
  view.stride(0);
};

namespace detail {

template <class Inner, Adaptation How>
struct Adapted {
  Inner inner;
};

/// What is known of an argument at compile time. The primary template is for those that are not tensors.
template <class T>
struct Traits {
  static constexpr bool is_tensor = false;
  /// Whether a kernel can be specialised for it.
  static constexpr bool is_static = true;
  static constexpr bool writable = true;
  static constexpr DataType type = DataType::none;
  /// The number of axes on which it may have more than one element.
  static constexpr int spread = 0;
  template <template <class> class Test>
  static constexpr bool memory_passes = true;
};

template <>
struct Traits<Tensor> : Traits<None> {
  static constexpr bool is_tensor = true;
  static constexpr bool is_static = false;
};

template <View T>
struct Traits<T> {
  using Element = std::remove_const_t<typename T::value_type>;
  static constexpr bool is_tensor = true;
  static constexpr bool is_static = true;
  static constexpr bool writable = !std::is_const_v<typename T::value_type>;
  static constexpr DataType type = std::is_same_v<Element, bool> ? DataType::u8
                                   : std::is_integral_v<Element> && sizeof(Element) == 8
                                       ? DataType::s64
                                       : data_type_of<Element>;
  static constexpr int spread = static_cast<int>(T::rank);
  template <template <class> class Test>
  static constexpr bool memory_passes = Test<typename T::memory_space>::value;

  static_assert(type != DataType::none && (type != DataType::s64 || spread == 0),
                "epifuse: a View must hold float, double, Half, BFloat16, Float8E4M3, Float8E5M2, E8M0, "
                "int32_t, int8_t or uint8_t");
  static_assert(spread <= max_rank, "epifuse: a View has at most 6 axes");
};

template <class Inner, Adaptation How>
struct Traits<Adapted<Inner, How>> : Traits<Inner> {};

/// Only spaces that are surely out of the other side's reach are told apart.
template <class MemorySpace>
constexpr Memory memory_of() {
  constexpr std::string_view name = MemorySpace::name();
  return name == "Host" ? Memory::host : name == "Cuda" || name == "HIP" ? Memory::device : Memory::any;
}

inline void describe(const Tensor& given, Tensor& tensor) { tensor = given; }

template <View T>
void describe(const T& view, Tensor& tensor) {
  tensor.data = const_cast<typename Traits<T>::Element*>(view.data());
  tensor.type = Traits<T>::type;
  constexpr Memory memory = memory_of<typename T::memory_space>();
  tensor.memory = memory;
  tensor.shape.rank = tensor.strides.rank = Traits<T>::spread;
  if constexpr (Traits<T>::spread > 0) {
    for (int axis = 0; axis < Traits<T>::spread; ++axis) {
      tensor.shape[axis] = static_cast<std::int64_t>(view.extent(axis));
      tensor.strides[axis] = static_cast<std::int64_t>(view.stride(axis));
    }
  }
}

template <class Inner, Adaptation How>
void describe(const Adapted<Inner, How>& adapted, Tensor& tensor) {
  describe(adapted.inner, tensor);
  adapt(How, tensor);
}

}  // namespace detail

/// A View, a Tensor, or one of them inside `transpose`, `per_row` or `per_column`.
template <class T>
concept TensorLike = detail::Traits<T>::is_tensor;

template <class T>
concept OptionalTensor = TensorLike<T> || std::is_same_v<T, None>;

/// A host number, or a tensor of one element that is read when the kernel runs.
template <class T>
concept ScalarLike = std::is_arithmetic_v<T> || TensorLike<T>;

template <TensorLike T>
Tensor to_tensor(const T& view) {
  Tensor tensor;
  detail::describe(view, tensor);
  return tensor;
}

/// The last two axes exchanged, with no copy.
template <TensorLike T>
detail::Adapted<T, detail::Adaptation::transpose> transpose(const T& view) {
  return {view};
}

/// One value a row: `view` has the source's shape without its last axis, or broadcasts to that.
template <TensorLike T>
detail::Adapted<T, detail::Adaptation::per_row> per_row(const T& view) {
  return {view};
}

/// One value a column: `view` has rank 1. Broadcasting reads it this way anyway; the name says so.
template <TensorLike T>
detail::Adapted<T, detail::Adaptation::per_column> per_column(const T& view) {
  return {view};
}

namespace detail {

template <ScalarLike T>
void describe(const T& value, Scalar& scalar) {
  if constexpr (std::is_arithmetic_v<T>) {
    scalar.real = static_cast<double>(value);
    if constexpr (std::is_integral_v<T>) scalar.integer = static_cast<std::int64_t>(value);
  } else {
    const Tensor tensor = to_tensor(value);
    if (!tensor.present()) throw Error("epifuse: a scalar parameter is an absent Tensor");
    scalar = {.address = tensor.data,
              .type = tensor.type,
              .memory = tensor.memory,
              .single = tensor.shape.is_single()};
  }
}

}  // namespace detail
}  // namespace epifuse
