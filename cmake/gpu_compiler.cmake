# Runs before project(), and gives a GPU backend its default C++ compiler. A compiler that the user or an
# enclosing project chose stays.
if(CMAKE_CXX_COMPILER OR DEFINED ENV{CXX})
  return()
endif()

function(epifuse_nvcc_accepts result compiler)
  execute_process(COMMAND "${EPIFUSE_NVCC}" -ccbin "${compiler}" -x cu -E /dev/null
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(EPIFUSE_BACKEND STREQUAL "hip")
  find_program(EPIFUSE_GPU_CXX hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
elseif(EPIFUSE_BACKEND STREQUAL "cuda")
  # Kokkos hands the C++ compiler to nvcc, which refuses a GCC newer than itself.
  find_program(EPIFUSE_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin REQUIRED)
  find_program(EPIFUSE_GPU_CXX NAMES g++ g++-15 g++-14 g++-13 g++-12 VALIDATOR epifuse_nvcc_accepts)
endif()
if(EPIFUSE_GPU_CXX)
  set(CMAKE_CXX_COMPILER "${EPIFUSE_GPU_CXX}")
endif()
