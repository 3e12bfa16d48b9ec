# The standard, warnings, ccache, and keeping host-only code away from the GPU compilers.

# nvcc 13.0 stops at C++20 and GCC 15, so what a GPU compiler sees, the public headers included, is C++20.
if(Kokkos_ENABLE_CUDA OR Kokkos_ENABLE_HIP)
  set(CMAKE_CXX_STANDARD 20)
  set(epifuse_least_gcc 12)
else()
  set(CMAKE_CXX_STANDARD 23)
  set(epifuse_least_gcc 16)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS epifuse_least_gcc)
  message(FATAL_ERROR "epifuse needs GCC ${epifuse_least_gcc} or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Configure an empty build folder with CXX set to a newer one.")
endif()

# Kokkos' launch compiler sends each command that uses Kokkos to nvcc. It recognises the command by its
# first word, so a launcher such as ccache in that place would leave CUDA code to the host compiler.
get_property(epifuse_launch_rule GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
set(epifuse_host_launcher "${CMAKE_CXX_COMPILER_LAUNCHER}")
if(EPIFUSE_CCACHE AND NOT epifuse_host_launcher)
  find_program(EPIFUSE_CCACHE_PROGRAM ccache)
  if(EPIFUSE_CCACHE_PROGRAM)
    set(epifuse_host_launcher "${EPIFUSE_CCACHE_PROGRAM}")
  endif()
endif()
if(epifuse_launch_rule MATCHES "kokkos_launch_compiler")
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
else()
  set(CMAKE_CXX_COMPILER_LAUNCHER "${epifuse_host_launcher}")
endif()

# The project's warning flags. They are private, so an application never inherits them.
function(epifuse_warnings target)
  set(understood $<OR:$<COMPILE_LANGUAGE:C,CXX>,$<COMPILE_LANG_AND_ID:Fortran,GNU>>)
  target_compile_options(${target} PRIVATE "$<${understood}:-Wall;-Wextra;$<$<BOOL:${EPIFUSE_WERROR}>:-Werror>>")
endfunction()

# For a target that does not use Kokkos: compiles it as plain C++, even where the C++ compiler is a
# wrapper that takes every file for GPU code.
function(epifuse_host_only target)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "${epifuse_host_launcher}" CXX_STANDARD 23)
  if(CMAKE_CXX_COMPILER MATCHES "nvcc_wrapper$")
    target_compile_options(${target} PRIVATE --host-only)
  elseif(CMAKE_CXX_COMPILER MATCHES "hipcc$")
    target_compile_options(${target} PRIVATE "SHELL:-x c++")
  endif()
endfunction()
