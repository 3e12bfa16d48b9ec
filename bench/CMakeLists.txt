find_package(benchmark 1.6 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

# Everything that needs no Kokkos, and so no GPU compiler.
add_library(epifuse_bench_host OBJECT
  arena.cpp case.cpp formulas.cpp host_machine.cpp main.cpp operations.cpp runner.cpp settings.cpp variants.cpp
  verify.cpp interfaces/chain.cpp interfaces/interfaces.cpp)
target_include_directories(epifuse_bench_host PUBLIC .)
target_link_libraries(epifuse_bench_host PRIVATE epifuse_core benchmark::benchmark nlohmann_json::nlohmann_json)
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
  target_sources(epifuse_bench_host PRIVATE peers/onednn.cpp)
  target_link_libraries(epifuse_bench_host PRIVATE DNNL::dnnl)
  # A oneDNN from conda needs the newer C++ runtime that lies beside it.
  target_link_directories(epifuse_bench_host INTERFACE $<TARGET_FILE_DIR:DNNL::dnnl>)
endif()

if(EPIFUSE_SELECTED_BACKEND STREQUAL "cuda")
  find_package(CUDAToolkit QUIET)
endif()
if(EPIFUSE_SELECTED_BACKEND STREQUAL "cuda" AND TARGET CUDA::cublasLt)
  set(has_cublaslt ON)
  message(STATUS "epifuse: the benchmark has cuBLASLt as a peer")
  target_sources(epifuse_bench_host PRIVATE peers/cublaslt.cpp)
  target_link_libraries(epifuse_bench_host PRIVATE CUDA::cublasLt)
  # The header alone: the library is loaded when it is first used.
  find_path(EPIFUSE_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(EPIFUSE_CUDNN_INCLUDE_DIR)
    set(has_cudnn ON)
    message(STATUS "epifuse: the benchmark has cuDNN as a peer")
    target_sources(epifuse_bench_host PRIVATE peers/cudnn.cpp)
    target_include_directories(epifuse_bench_host SYSTEM PRIVATE "${EPIFUSE_CUDNN_INCLUDE_DIR}")
    target_link_libraries(epifuse_bench_host PRIVATE ${CMAKE_DL_LIBS})
  endif()
endif()

target_compile_definitions(epifuse_bench_host PRIVATE
  EPIFUSE_BENCH_ONEDNN=$<BOOL:${dnnl_FOUND}> EPIFUSE_BENCH_CUBLASLT=$<BOOL:${has_cublaslt}>
  EPIFUSE_BENCH_CUDNN=$<BOOL:${has_cudnn}> EPIFUSE_BENCH_FORTRAN=$<BOOL:${EPIFUSE_HAS_FORTRAN}>)

# The calls from C and Fortran, apart from the options of the C++ targets.
add_library(epifuse_bench_c OBJECT interfaces/samples.c)
target_include_directories(epifuse_bench_c PRIVATE "${EPIFUSE_INCLUDE_DIR}")
epifuse_warnings(epifuse_bench_c)

add_executable(epifuse_bench kokkos_machine.cpp)
if(EPIFUSE_GPU_BACKEND)
  target_sources(epifuse_bench PRIVATE interfaces/typed_chains.cpp)
endif()
target_link_libraries(epifuse_bench PRIVATE epifuse_bench_host epifuse_bench_c epifuse::epifuse)
if(EPIFUSE_HAS_FORTRAN)
  add_library(epifuse_bench_fortran OBJECT interfaces/samples.f90)
  target_link_libraries(epifuse_bench_fortran PRIVATE epifuse::fortran)
  epifuse_warnings(epifuse_bench_fortran)
  target_link_libraries(epifuse_bench PRIVATE epifuse_bench_fortran epifuse::fortran)
endif()
epifuse_warnings(epifuse_bench)

add_test(NAME bench_checks_every_op
         COMMAND epifuse_bench --op all --shape 37x96,3x5x64 --dtype f32,bf16 --layout right,left --variants default
                 --cache hot --quick --table)
add_test(NAME bench_checks_integer_ops
         COMMAND epifuse_bench --case postops:37x96:s32 --case gemm_quantized:37x50x13:s8 --layout right,left
                 --variants default --cache hot --quick --table)
add_test(NAME bench_checks_every_interface
         COMMAND epifuse_bench --op bias_gelu,layernorm,gemm_layernorm --shape 37x50 --layout right,left
                 --variants interfaces,unfused --cache hot --quick --table)
set_tests_properties(bench_checks_every_interface PROPERTIES FAIL_REGULAR_EXPRESSION "skipped|differs")
add_test(NAME bench_refuses_a_bad_shape COMMAND epifuse_bench --op layernorm --shape 12xx)
set_tests_properties(bench_refuses_a_bad_shape PROPERTIES PASS_REGULAR_EXPRESSION "bad shape '12xx'")

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench_driver COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/driver_test.py")
  add_test(NAME bench_runs_a_suite
           COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/run.py" $<TARGET_FILE:epifuse_bench>
                   --suite interfaces --quick --threads 1 --out results)
endif()
