# libFuzzer programs. Each test is a short run with a fixed seed; run the program itself for longer.
foreach(target epifuse_core epifuse_c_objects)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

function(epifuse_fuzzer name runs)
  add_executable(epifuse_fuzz_${name} ${name}.cpp)
  target_link_libraries(epifuse_fuzz_${name} PRIVATE epifuse::epifuse)
  target_compile_options(epifuse_fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(epifuse_fuzz_${name} PRIVATE -fsanitize=fuzzer)
  epifuse_warnings(epifuse_fuzz_${name})
  add_test(NAME fuzz.${name} COMMAND epifuse_fuzz_${name} -seed=1 -runs=${runs} -max_total_time=30 -timeout=20
                                     -rss_limit_mb=2048 -malloc_limit_mb=256 -close_fd_mask=2 ${ARGN})
endfunction()

epifuse_fuzzer(tuning_file 50000 "-seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/../core/tuning_format_1.json")
epifuse_fuzzer(c_api 200000 -len_control=0 -max_len=1024)
