cmake_minimum_required(VERSION 3.21)

file(STRINGS core/version.hpp epifuse_version REGEX "version = ")
string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9]+" epifuse_version "${epifuse_version}")

include(cmake/hip_compiler.cmake)
project(epifuse VERSION ${epifuse_version} LANGUAGES CXX
        DESCRIPTION "Fused neural-network kernels for Kokkos applications")

set(EPIFUSE_BACKEND auto CACHE STRING "auto (Kokkos' default execution space), serial, openmp, cuda or hip")
set_property(CACHE EPIFUSE_BACKEND PROPERTY STRINGS auto serial openmp cuda hip)
option(EPIFUSE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(EPIFUSE_BUILD_BENCH "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(EPIFUSE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(EPIFUSE_WERROR "Treat compiler warnings as errors" OFF)
option(EPIFUSE_CCACHE "Compile through ccache when it is installed" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  enable_testing()
endif()

include(cmake/kokkos.cmake)
include(cmake/backend.cmake)
include(cmake/compilers.cmake)
include(cmake/include_tree.cmake)

add_subdirectory(core)
add_subdirectory(backends)
add_subdirectory(ops)

if(EPIFUSE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(EPIFUSE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(EPIFUSE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
