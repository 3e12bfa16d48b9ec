# Each example checks its own result, and so is a test too.
function(epifuse_example source)
  cmake_path(GET source STEM name)
  add_executable(epifuse_example_${name} ${source})
  target_link_libraries(epifuse_example_${name} PRIVATE ${ARGN})
  epifuse_warnings(epifuse_example_${name})
  if(NOT MPI::MPI_CXX IN_LIST ARGN)
    add_test(NAME example_${name} COMMAND epifuse_example_${name})
  endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS [0-9][0-9]_*.cpp)
list(FILTER sources EXCLUDE REGEX "_mpi[.]cpp$")
foreach(source IN LISTS sources)
  epifuse_example(${source} epifuse::epifuse)
endforeach()

if(EPIFUSE_HAS_FORTRAN)
  epifuse_example(08_fortran.f90 epifuse::fortran)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
  epifuse_example(09_mpi.cpp epifuse::epifuse MPI::MPI_CXX)
  # Open MPI must be told to run in a container (as root, on fewer cores than ranks) and to use no network.
  set(environment OMP_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
                  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader)
  foreach(ranks 1 2 3)
    add_test(NAME example_09_mpi.${ranks}
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
                     $<TARGET_FILE:epifuse_example_09_mpi> ${MPIEXEC_POSTFLAGS})
    set_tests_properties(example_09_mpi.${ranks} PROPERTIES PROCESSORS ${ranks} ENVIRONMENT "${environment}")
  endforeach()
else()
  message(STATUS "epifuse: no MPI, so no MPI example")
endif()

# What minilm/minilm.py loads.
add_library(epifuse_minilm MODULE minilm/blocks.c)
target_link_libraries(epifuse_minilm PRIVATE epifuse::epifuse)
set_target_properties(epifuse_minilm PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
epifuse_warnings(epifuse_minilm)
