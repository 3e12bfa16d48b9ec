# C, for the programs that use the C API, and Fortran if it is wanted. Sets EPIFUSE_HAS_FORTRAN.
if(EPIFUSE_BUILD_TESTS OR EPIFUSE_BUILD_BENCH OR EPIFUSE_BUILD_EXAMPLES)
  enable_language(C)
  set(CMAKE_C_STANDARD 23)
endif()

string(TOLOWER "${EPIFUSE_FORTRAN}" epifuse_fortran)
if(NOT epifuse_fortran STREQUAL "auto")
  set(EPIFUSE_HAS_FORTRAN ${EPIFUSE_FORTRAN})
elseif(PROJECT_IS_TOP_LEVEL)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    set(EPIFUSE_HAS_FORTRAN ON)
  else()
    # Look again at the next configure.
    unset(CMAKE_Fortran_COMPILER CACHE)
    set(EPIFUSE_HAS_FORTRAN OFF)
  endif()
else()
  # A subproject follows the languages of the project around it.
  set(EPIFUSE_HAS_FORTRAN ${CMAKE_Fortran_COMPILER_LOADED})
endif()

if(EPIFUSE_HAS_FORTRAN)
  enable_language(Fortran)
else()
  message(STATUS "epifuse: no Fortran module")
endif()
