# Each test builds and runs consumer/ as a user would, with this build's compiler and Kokkos.
# Those labelled `slow` compile the library again, or each of its headers.
function(epifuse_package_test way)
  add_test(NAME package.${way}
           COMMAND ${CMAKE_COMMAND} -DWAY=${way} "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
                   "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${way}" "-DGENERATOR=${CMAKE_GENERATOR}"
                   "-DCXX=${CMAKE_CXX_COMPILER}" "-DKOKKOS=${Kokkos_DIR}" -DBACKEND=${EPIFUSE_SELECTED_BACKEND}
                   -DFORTRAN=${EPIFUSE_HAS_FORTRAN} -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
  set_tests_properties(package.${way} PROPERTIES LABELS "${ARGN}" RESOURCE_LOCK build_tree TIMEOUT 3600)
endfunction()

epifuse_package_test(moved)
epifuse_package_test(archive)
epifuse_package_test(headers slow)
epifuse_package_test(subdirectory slow)
epifuse_package_test(git slow)
