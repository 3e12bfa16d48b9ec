# Each Fortran compiler has a descriptor of its own, and a header that says so.
cmake_path(GET CMAKE_Fortran_COMPILER PARENT_PATH compiler_folder)
find_file(EPIFUSE_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h NO_DEFAULT_PATH PATH_SUFFIXES flang
          PATHS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} "${compiler_folder}/../include")
if(NOT EPIFUSE_FORTRAN_BINDING_HEADER)
  message(FATAL_ERROR "epifuse found no ISO_Fortran_binding.h for ${CMAKE_Fortran_COMPILER}. Set "
                      "EPIFUSE_FORTRAN_BINDING_HEADER to that file, or pass -DEPIFUSE_FORTRAN=OFF.")
endif()
# That header alone: its folder also holds headers that would mislead another C++ compiler.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/binding")
file(CREATE_LINK "${EPIFUSE_FORTRAN_BINDING_HEADER}" "${CMAKE_CURRENT_BINARY_DIR}/binding/ISO_Fortran_binding.h"
     SYMBOLIC)

add_library(epifuse_fortran_arrays OBJECT arrays.cpp)
target_include_directories(epifuse_fortran_arrays SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/binding")
target_link_libraries(epifuse_fortran_arrays PRIVATE epifuse_core)
epifuse_host_only(epifuse_fortran_arrays)
epifuse_warnings(epifuse_fortran_arrays)

add_library(epifuse_fortran epifuse_c.f90 epifuse.f90 $<TARGET_OBJECTS:epifuse_fortran_arrays>)
add_library(epifuse::fortran ALIAS epifuse_fortran)
set(modules "${CMAKE_CURRENT_BINARY_DIR}/modules")
file(MAKE_DIRECTORY "${modules}")
set_target_properties(epifuse_fortran PROPERTIES Fortran_MODULE_DIRECTORY "${modules}")
target_include_directories(epifuse_fortran PUBLIC "$<BUILD_INTERFACE:${modules}>")
target_link_libraries(epifuse_fortran PUBLIC epifuse)
epifuse_warnings(epifuse_fortran)
