# Runs before project(): a Kokkos with HIP needs a HIP compiler as the C++ compiler, so hipcc is the
# default for that backend. A compiler that the user or an enclosing project chose stays.
if(EPIFUSE_BACKEND STREQUAL "hip" AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(EPIFUSE_HIPCC hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
  if(EPIFUSE_HIPCC)
    set(CMAKE_CXX_COMPILER "${EPIFUSE_HIPCC}")
  endif()
endif()
