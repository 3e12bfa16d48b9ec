# Provides Kokkos::kokkos: the application's own target if there is one, else an installed package.

# find_package keeps its first result for good, which would ignore a new Kokkos_ROOT.
function(epifuse_forget_kokkos_unless_from root)
  if(DEFINED EPIFUSE_LAST_KOKKOS_ROOT AND NOT root STREQUAL EPIFUSE_LAST_KOKKOS_ROOT)
    foreach(entry Kokkos_DIR Kokkos_COMPILE_LAUNCHER Kokkos_NVCC_WRAPPER)
      unset(${entry} CACHE)
    endforeach()
  endif()
  set(EPIFUSE_LAST_KOKKOS_ROOT "${root}" CACHE INTERNAL "Kokkos_ROOT at the last configure")
endfunction()

if(NOT TARGET Kokkos::kokkos)
  if(NOT Kokkos_ROOT AND DEFINED ENV{Kokkos_ROOT})
    set(Kokkos_ROOT "$ENV{Kokkos_ROOT}")
  endif()
  if(DEFINED Kokkos_ROOT)
    epifuse_forget_kokkos_unless_from("${Kokkos_ROOT}")
  endif()

  # No version is passed: Kokkos' packages accept only their own major version.
  if(Kokkos_ROOT)
    # Only there, so that a mistyped folder does not quietly select the system's Kokkos.
    find_package(Kokkos CONFIG QUIET PATHS ${Kokkos_ROOT} NO_DEFAULT_PATH)
    set(epifuse_searched "under Kokkos_ROOT (${Kokkos_ROOT})")
  else()
    find_package(Kokkos CONFIG QUIET)
    set(epifuse_searched "on this system")
  endif()

  if(NOT Kokkos_FOUND)
    message(FATAL_ERROR "epifuse found no usable Kokkos ${epifuse_searched}. ${Kokkos_NOT_FOUND_MESSAGE}\n"
                        "Set Kokkos_ROOT to the prefix of an installed Kokkos (3.4 to 5.x). On Debian 12, "
                        "libtrilinos-kokkos-dev serves the serial and openmp backends without Kokkos_ROOT.")
  elseif(Kokkos_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "epifuse needs Kokkos 3.4 or later, but ${Kokkos_DIR} holds ${Kokkos_VERSION}. "
                        "Set Kokkos_ROOT to the prefix of a newer one.")
  endif()
  message(STATUS "epifuse: Kokkos ${Kokkos_VERSION} (${Kokkos_DEVICES}) from ${Kokkos_DIR}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/repair_kokkos.cmake")
