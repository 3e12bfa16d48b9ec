# The part of the C API that needs no Kokkos. It reads the caller's bytes as the stages that they were copied from.
add_library(epifuse_c_objects OBJECT c/stages.cpp c/tensors.cpp)
target_link_libraries(epifuse_c_objects PRIVATE epifuse_core)
target_compile_options(epifuse_c_objects PRIVATE -fno-strict-aliasing)
epifuse_host_only(epifuse_c_objects)
epifuse_warnings(epifuse_c_objects)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(epifuse ${sources} c/runtime.cpp $<TARGET_OBJECTS:epifuse_c_objects>)
add_library(epifuse::epifuse ALIAS epifuse)
target_link_libraries(epifuse PUBLIC epifuse_cpu epifuse_core Kokkos::kokkos)
epifuse_warnings(epifuse)

string(TOUPPER ${EPIFUSE_SELECTED_BACKEND} backend)
target_compile_definitions(epifuse PUBLIC EPIFUSE_BACKEND_${backend}=1)

if(EPIFUSE_GPU_BACKEND)
  file(GLOB gpu_sources CONFIGURE_DEPENDS gpu/*.cpp)
  file(GLOB_RECURSE hip_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/backends/hip/*.cpp")
  target_sources(epifuse PRIVATE ${gpu_sources} ${hip_sources})
endif()
include("${PROJECT_SOURCE_DIR}/cmake/blas.cmake")
set(EPIFUSE_BLAS_PACKAGE "${EPIFUSE_BLAS_PACKAGE}" PARENT_SCOPE)

# Device code calls constexpr functions of the standard library. Clang allows that; nvcc must be told.
if(Kokkos_ENABLE_CUDA AND (Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  target_compile_options(epifuse PUBLIC $<$<COMPILE_LANGUAGE:CXX>:--expt-relaxed-constexpr>)
  include("${PROJECT_SOURCE_DIR}/cmake/warpgroups.cmake")
endif()

if(EPIFUSE_SELECTED_BACKEND STREQUAL "openmp" AND NOT Kokkos_ENABLE_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(NOT OpenMP_CXX_FOUND)
    message(FATAL_ERROR "EPIFUSE_BACKEND=openmp needs a compiler with OpenMP. Install its runtime "
                        "(libomp-dev for clang), or choose the backend serial.")
  endif()
  target_link_libraries(epifuse PRIVATE OpenMP::OpenMP_CXX)
  target_compile_definitions(epifuse PRIVATE EPIFUSE_OWN_OPENMP=1)
  set(EPIFUSE_OWN_OPENMP TRUE PARENT_SCOPE)
endif()

if(EPIFUSE_HAS_FORTRAN)
  add_subdirectory(fortran)
endif()
