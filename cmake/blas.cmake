# Links the GPU platform's GEMM to the target `epifuse`, for wide products. Sets EPIFUSE_BLAS_PACKAGE to the
# package that supplies it, or to nothing.
set(EPIFUSE_BLAS auto CACHE STRING "Use the GPU platform's GEMM: ON, OFF, or auto (cuBLASLt if it is found)")
set_property(CACHE EPIFUSE_BLAS PROPERTY STRINGS auto ON OFF)
string(TOLOWER "${EPIFUSE_BLAS}" epifuse_blas_wish)
set(EPIFUSE_BLAS_PACKAGE "")

if(EPIFUSE_SELECTED_BACKEND STREQUAL "cuda" AND EPIFUSE_BLAS)
  find_package(CUDAToolkit QUIET)
  set(epifuse_blas CUDAToolkit CUDA::cublasLt CUBLAS)
# The rocBLAS binding has not run on a device, so `auto` leaves it out.
elseif(EPIFUSE_SELECTED_BACKEND STREQUAL "hip" AND EPIFUSE_BLAS AND NOT epifuse_blas_wish STREQUAL "auto")
  find_package(rocblas CONFIG QUIET HINTS ENV ROCM_PATH /opt/rocm)
  set(epifuse_blas rocblas roc::rocblas ROCBLAS)
else()
  return()
endif()

list(POP_FRONT epifuse_blas epifuse_blas_package epifuse_blas_target epifuse_blas_macro)
if(TARGET ${epifuse_blas_target})
  set(EPIFUSE_BLAS_PACKAGE ${epifuse_blas_package})
  target_link_libraries(epifuse PRIVATE ${epifuse_blas_target})
  target_compile_definitions(epifuse PRIVATE EPIFUSE_BLAS_${epifuse_blas_macro}=1)
  message(STATUS "epifuse: wide products use ${epifuse_blas_target}")
elseif(NOT epifuse_blas_wish STREQUAL "auto")
  message(FATAL_ERROR "EPIFUSE_BLAS is ${EPIFUSE_BLAS}, but ${epifuse_blas_target} was not found. Set "
                      "${epifuse_blas_package}_ROOT to its prefix, or pass -DEPIFUSE_BLAS=OFF.")
endif()
