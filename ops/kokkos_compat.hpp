// Kokkos itself, the spaces that this build serves, and every difference between Kokkos 3.4 and 5.
#pragma once

#include <type_traits>

#include <Kokkos_Core.hpp>

#include <epifuse/core/storage.hpp>

#if defined(EPIFUSE_BACKEND_CUDA) || defined(EPIFUSE_BACKEND_HIP)
#define EPIFUSE_GPU_BACKEND 1
#endif

namespace epifuse {

// Without native support Kokkos' half types are float, and bhalf_t can be a wrapper of four bytes.
#if defined(KOKKOS_HALF_T_IS_FLOAT) && !KOKKOS_HALF_T_IS_FLOAT
template <>
inline constexpr DataType data_type_of<Kokkos::Experimental::half_t> =
    sizeof(Kokkos::Experimental::half_t) == 2 ? DataType::f16 : DataType::none;
#endif
#if defined(KOKKOS_BHALF_T_IS_FLOAT) && !KOKKOS_BHALF_T_IS_FLOAT
template <>
inline constexpr DataType data_type_of<Kokkos::Experimental::bhalf_t> =
    sizeof(Kokkos::Experimental::bhalf_t) == 2 ? DataType::bf16 : DataType::none;
#endif
#if defined(__CUDA_FP16_TYPES_EXIST__) || defined(HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP16_H)
template <>
inline constexpr DataType data_type_of<__half> = DataType::f16;
#endif
#if defined(__CUDA_BF16_TYPES_EXIST__)
template <>
inline constexpr DataType data_type_of<__nv_bfloat16> = DataType::bf16;
#endif

template <class T>
concept ExecutionSpace = Kokkos::is_execution_space<T>::value;

/// The backend that the library was configured with.
inline constexpr const char* backend_name =
#if defined(EPIFUSE_BACKEND_CUDA)
    "cuda";
#elif defined(EPIFUSE_BACKEND_HIP)
    "hip";
#elif defined(EPIFUSE_BACKEND_OPENMP)
    "openmp";
#else
    "serial";
#endif

/// The execution space of that backend.
#if defined(EPIFUSE_BACKEND_CUDA)
using DefaultSpace = Kokkos::Cuda;
#elif defined(EPIFUSE_BACKEND_HIP) && KOKKOS_VERSION >= 40000
using DefaultSpace = Kokkos::HIP;
#elif defined(EPIFUSE_BACKEND_HIP)
using DefaultSpace = Kokkos::Experimental::HIP;
#elif defined(EPIFUSE_BACKEND_SERIAL) && defined(KOKKOS_ENABLE_SERIAL)
using DefaultSpace = Kokkos::Serial;
#else
    using DefaultSpace = Kokkos::DefaultHostExecutionSpace;
#endif

namespace detail {

#if defined(KOKKOS_ENABLE_SERIAL)
using SerialSpace = Kokkos::Serial;
#else
using SerialSpace = Kokkos::DefaultHostExecutionSpace;
#endif

template <class Space>
inline constexpr bool is_host_space =
    std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace> || std::is_same_v<Space, SerialSpace>;

template <class Space>
inline constexpr bool is_gpu_space = std::is_same_v<Space, DefaultSpace> && !is_host_space<Space>;

template <class Space>
inline constexpr bool is_supported_space = is_host_space<Space> || is_gpu_space<Space>;

/// Of Kokkos' host backends only HPX returns before a kernel has run. The others' fences are slow and
/// needless.
template <class Space>
void wait_for_host_kernel([[maybe_unused]] const Space& space) {
#if defined(KOKKOS_ENABLE_HPX)
  space.fence();
#endif
}

#if defined(EPIFUSE_BACKEND_CUDA)
inline auto stream_of(const DefaultSpace& space) { return space.cuda_stream(); }
inline int device_of(const DefaultSpace& space) { return space.cuda_device(); }
#elif defined(EPIFUSE_BACKEND_HIP)
inline auto stream_of(const DefaultSpace& space) { return space.hip_stream(); }
inline int device_of(const DefaultSpace& space) { return space.hip_device(); }
#endif

/// Makes Kokkos pass a functor as a kernel argument. Its other way, through constant memory, synchronises.
template <class Policy>
auto light_weight(const Policy& policy) {
  return Kokkos::Experimental::require(policy, Kokkos::Experimental::WorkItemProperty::HintLightWeight);
}

}  // namespace detail
}  // namespace epifuse
