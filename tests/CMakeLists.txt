# Few files here include Kokkos, since a GPU compiler is slow: support/target.cpp and those in kokkos/. The
# rest is plain C++, which reaches every execution space through support/target.hpp.
find_package(doctest REQUIRED)
# No version is passed: Eigen 3.4 and Eigen 5 both serve, and no one request is accepted by both packages.
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(Threads REQUIRED)

add_library(epifuse_test_settings INTERFACE)
target_include_directories(epifuse_test_settings INTERFACE .)
target_compile_definitions(epifuse_test_settings INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(epifuse_test_settings INTERFACE epifuse_core doctest::doctest Threads::Threads)

# A library of test code that does not use Kokkos. Optimising it further costs more time than it saves.
function(epifuse_plain_test_library target kind optimization)
  add_library(${target} ${kind} ${ARGN})
  target_link_libraries(${target} PRIVATE epifuse_test_settings)
  target_compile_options(${target} PRIVATE ${optimization})
  epifuse_host_only(${target})
  epifuse_warnings(${target})
endfunction()

function(epifuse_test_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE epifuse_test_support epifuse_test_target epifuse_test_settings
                                          epifuse::epifuse)
  epifuse_warnings(${target})
endfunction()

add_library(epifuse_test_target STATIC support/target.cpp)
target_link_libraries(epifuse_test_target PRIVATE epifuse_test_settings epifuse::epifuse)
epifuse_warnings(epifuse_test_target)

file(GLOB support CONFIGURE_DEPENDS reference/*.cpp support/*.cpp)
list(FILTER support EXCLUDE REGEX "/(main|target)[.]cpp$")
epifuse_plain_test_library(epifuse_test_support STATIC -O1 ${support})
target_link_libraries(epifuse_test_support PRIVATE Eigen3::Eigen epifuse_test_target)
# These only describe calls.
set_source_files_properties(support/chain.cpp support/draw.cpp PROPERTIES COMPILE_OPTIONS -O0)

epifuse_plain_test_library(epifuse_conformance_objects OBJECT -O0 conformance/main.cpp)
target_link_libraries(epifuse_conformance_objects PRIVATE nlohmann_json::nlohmann_json)
epifuse_test_program(epifuse_conformance $<TARGET_OBJECTS:epifuse_conformance_objects>)

file(GLOB plain_suites CONFIGURE_DEPENDS core/*_test.cpp ops/*_test.cpp)
file(GLOB kokkos_suites CONFIGURE_DEPENDS kokkos/*_test.cpp)
epifuse_plain_test_library(epifuse_test_objects OBJECT -Og support/main.cpp ${plain_suites})
set_source_files_properties(core/tuner_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS EPIFUSE_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
epifuse_test_program(epifuse_tests $<TARGET_OBJECTS:epifuse_test_objects> ${kokkos_suites})
if(EPIFUSE_OWN_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(epifuse_tests PRIVATE OpenMP::OpenMP_CXX)
endif()
# AddressSanitizer stops a program whose allocation fails.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*address")
  target_compile_definitions(epifuse_tests PRIVATE EPIFUSE_TEST_SANITIZED)
endif()
# In a GPU build these hold kernels, which are tested as users would compile them.
if(NOT EPIFUSE_GPU_BACKEND)
  set_source_files_properties(${kokkos_suites} PROPERTIES COMPILE_OPTIONS -O1)
endif()

# Each file is one suite.
foreach(file IN LISTS plain_suites kokkos_suites)
  string(REGEX MATCH "([a-z]+)/([a-z_]+)_test[.]cpp$" tail "${file}")
  set(suite ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
  add_test(NAME ${suite} COMMAND epifuse_tests "--source-file=*/${tail}")
  set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

foreach(script clean_exit thread_counts)
  add_test(NAME ${script} COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:epifuse_tests>
                                  -P "${CMAKE_CURRENT_SOURCE_DIR}/scripts/${script}.cmake")
endforeach()

# Passes if compiling that case of kokkos/compile_failures.cpp prints the message.
function(epifuse_compile_failure name message)
  set(target epifuse_misuse_${name})
  string(TOUPPER ${name} macro)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL kokkos/compile_failures.cpp)
  target_link_libraries(${target} PRIVATE epifuse::epifuse)
  target_compile_definitions(${target} PRIVATE ${macro})
  target_compile_options(${target} PRIVATE -fsyntax-only)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME compile_failure.${name}
           COMMAND ${CMAKE_COMMAND} --build "${PROJECT_BINARY_DIR}" --target ${target} --config $<CONFIG>)
  set_tests_properties(compile_failure.${name} PROPERTIES PASS_REGULAR_EXPRESSION "epifuse: ${message}"
                                                          RESOURCE_LOCK build_tree)
endfunction()

epifuse_compile_failure(const_destination "the destination must not be a View of const")
epifuse_compile_failure(unsupported_type "a View must hold")
epifuse_compile_failure(missing_derivative "this activation has no such backward form")
epifuse_compile_failure(mixed_factors "matmul needs factors of one type")
if(EPIFUSE_GPU_BACKEND)
  epifuse_compile_failure(unreachable_memory "a View is in memory that this execution space cannot reach")
endif()

add_subdirectory(c)
if(EPIFUSE_INSTALL)
  add_subdirectory(package)
endif()
# A GPU compiler would spend minutes on the kernels of pipelines that nothing runs.
if(NOT EPIFUSE_GPU_BACKEND)
  add_subdirectory(docs)
endif()
if(EPIFUSE_FUZZ)
  add_subdirectory(fuzz)
endif()
if(EPIFUSE_HAS_FORTRAN)
  add_subdirectory(fortran)
endif()
