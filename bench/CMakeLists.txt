find_package(benchmark 1.6 REQUIRED)

# Everything that needs no Kokkos, and so no GPU compiler.
add_library(epifuse_bench_host OBJECT
  arena.cpp case.cpp chain.cpp formulas.cpp host_machine.cpp main.cpp operations.cpp runner.cpp settings.cpp
  verify.cpp)
target_link_libraries(epifuse_bench_host PRIVATE epifuse_core benchmark::benchmark)
epifuse_host_only(epifuse_bench_host)
epifuse_warnings(epifuse_bench_host)

# The copy that sets the ceiling has as many threads as the library.
if(EPIFUSE_SELECTED_BACKEND STREQUAL "openmp" OR (EPIFUSE_GPU_BACKEND AND Kokkos_ENABLE_OPENMP))
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(epifuse_bench_host PRIVATE OpenMP::OpenMP_CXX)
endif()

find_package(dnnl 3 CONFIG QUIET)
if(dnnl_FOUND)
  message(STATUS "epifuse: the benchmark has oneDNN ${dnnl_VERSION} as a peer")
  target_sources(epifuse_bench_host PRIVATE onednn.cpp)
  target_link_libraries(epifuse_bench_host PRIVATE DNNL::dnnl)
  target_compile_definitions(epifuse_bench_host PRIVATE EPIFUSE_BENCH_ONEDNN=1)
  # A oneDNN from conda needs the newer C++ runtime that lies beside it.
  target_link_directories(epifuse_bench_host INTERFACE $<TARGET_FILE_DIR:DNNL::dnnl>)
endif()

add_executable(epifuse_bench kokkos_machine.cpp)
if(EPIFUSE_GPU_BACKEND)
  target_sources(epifuse_bench PRIVATE typed_chains.cpp)
endif()
target_link_libraries(epifuse_bench PRIVATE epifuse_bench_host epifuse::epifuse)
epifuse_warnings(epifuse_bench)

add_test(NAME bench_checks_every_op
         COMMAND epifuse_bench --op all --shape 37x96,3x5x64 --dtype f32,bf16 --layout right,left --variants default
                 --cache hot --quick --table)
add_test(NAME bench_checks_integer_ops
         COMMAND epifuse_bench --case postops:37x96:s32 --case gemm_quantized:37x50x13:s8 --layout right,left
                 --variants default --cache hot --quick --table)
add_test(NAME bench_refuses_a_bad_shape COMMAND epifuse_bench --op layernorm --shape 12xx)
set_tests_properties(bench_refuses_a_bad_shape PROPERTIES PASS_REGULAR_EXPRESSION "bad shape '12xx'")
