add_executable(epifuse_fortran_test program.f90)
target_link_libraries(epifuse_fortran_test PRIVATE epifuse::fortran)
epifuse_warnings(epifuse_fortran_test)
add_test(NAME fortran.program COMMAND epifuse_fortran_test)
add_test(NAME fortran.stops_at_a_mistake COMMAND epifuse_fortran_test mistake)
set_tests_properties(fortran.stops_at_a_mistake PROPERTIES
                     PASS_REGULAR_EXPRESSION "epifuse::run: the destination has shape .32."
                     FAIL_REGULAR_EXPRESSION "checks failed")
