# Checks EPIFUSE_BACKEND against the Kokkos in use. Sets EPIFUSE_SELECTED_BACKEND (serial, openmp, cuda
# or hip, never auto) and EPIFUSE_GPU_BACKEND (true for the last two).

function(epifuse_default_backend result)
  if(Kokkos_ENABLE_CUDA)
    set(${result} cuda PARENT_SCOPE)
  elseif(Kokkos_ENABLE_HIP)
    set(${result} hip PARENT_SCOPE)
  elseif(Kokkos_ENABLE_SYCL OR Kokkos_ENABLE_OPENMPTARGET OR Kokkos_ENABLE_OPENACC)
    message(FATAL_ERROR "epifuse has no backend for this Kokkos' default execution space. Pass "
                        "-DEPIFUSE_BACKEND=serial or openmp to use it on host Views.")
  elseif(Kokkos_ENABLE_OPENMP)
    set(${result} openmp PARENT_SCOPE)
  else()
    set(${result} serial PARENT_SCOPE)
  endif()
endfunction()

function(epifuse_require_kokkos_device backend)
  string(TOUPPER ${backend} device)
  if(NOT Kokkos_ENABLE_${device})
    message(FATAL_ERROR "EPIFUSE_BACKEND=${backend} needs a Kokkos with ${device}, but the one in use has only: "
                        "${Kokkos_DEVICES}.\nInstall Kokkos with -DKokkos_ENABLE_${device}=ON and set Kokkos_ROOT "
                        "to its prefix (see docs/building.md), or choose the backend serial or openmp.")
  endif()
endfunction()

string(TOLOWER "${EPIFUSE_BACKEND}" EPIFUSE_SELECTED_BACKEND)
if(EPIFUSE_SELECTED_BACKEND STREQUAL "auto")
  epifuse_default_backend(EPIFUSE_SELECTED_BACKEND)
endif()

if(EPIFUSE_SELECTED_BACKEND MATCHES "^(cuda|hip)$")
  set(EPIFUSE_GPU_BACKEND TRUE)
  epifuse_require_kokkos_device(${EPIFUSE_SELECTED_BACKEND})
elseif(EPIFUSE_SELECTED_BACKEND MATCHES "^(serial|openmp)$")
  set(EPIFUSE_GPU_BACKEND FALSE)
else()
  message(FATAL_ERROR "EPIFUSE_BACKEND is '${EPIFUSE_BACKEND}'; it must be auto, serial, openmp, cuda or hip.")
endif()

if(Kokkos_ENABLE_HIP AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "A Kokkos with HIP needs a HIP compiler, but the C++ compiler is ${CMAKE_CXX_COMPILER}. "
                      "Configure an empty build folder with CXX=${Kokkos_CXX_COMPILER}, which built that Kokkos.")
endif()
message(STATUS "epifuse: backend ${EPIFUSE_SELECTED_BACKEND}")
