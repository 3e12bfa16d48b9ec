# Adds the warpgroup kernels to the target `epifuse`, if Kokkos was built for Hopper. Their
# instructions need the architecture sm_90a, and nvcc_wrapper takes only one, so they do not get Kokkos' flags.
if(NOT (EPIFUSE_SELECTED_BACKEND STREQUAL "cuda" AND (Kokkos_ARCH_HOPPER90 OR "HOPPER90" IN_LIST Kokkos_ARCH)))
  return()
endif()
find_package(CUDAToolkit 12.5 QUIET)
if(NOT CUDAToolkit_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/ops/gpu/warpgroup/*.cpp")
add_library(epifuse_warpgroups OBJECT ${sources})
target_link_libraries(epifuse_warpgroups PRIVATE epifuse_core)
# Kokkos' launch compiler sends a command to nvcc if it has this definition.
target_compile_definitions(epifuse_warpgroups PRIVATE KOKKOS_DEPENDENCE EPIFUSE_WARPGROUPS=1)
target_compile_options(epifuse_warpgroups PRIVATE -gencode=arch=compute_90a,code=sm_90a --expt-relaxed-constexpr)
epifuse_warnings(epifuse_warpgroups)
target_sources(epifuse PRIVATE $<TARGET_OBJECTS:epifuse_warpgroups>)
target_compile_definitions(epifuse PRIVATE EPIFUSE_WARPGROUPS=1)
message(STATUS "epifuse: layers use Hopper's warpgroup instructions")
