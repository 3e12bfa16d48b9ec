# A program that tunes, uses scratch and finalises Kokkos ends with status 0 and nothing on stderr. PROGRAM is
# epifuse_tests. Kokkos warns on stderr unless OMP_PROC_BIND is set.
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env OMP_PROC_BIND=false ${PROGRAM} "--test-case=*nothing that outlives Kokkos"
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)
if(NOT status EQUAL 0 OR NOT errors STREQUAL "" OR NOT output MATCHES "test cases: +1 ")
  message(FATAL_ERROR "Status ${status}, with\n${output}\nand on stderr\n${errors}")
endif()
