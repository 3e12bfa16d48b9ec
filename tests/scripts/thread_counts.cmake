# The results of large host calls have the same bits with any number of threads. PROGRAM is epifuse_tests.
foreach(threads 1 2 5)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env OMP_NUM_THREADS=${threads} OMP_PROC_BIND=false OMP_WAIT_POLICY=passive
            EPIFUSE_TEST_TARGETS=host ${PROGRAM} --no-skip "--test-case=*print their digests"
    OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "digest host")
    message(FATAL_ERROR "No digests were printed:\n${output}")
  elseif(threads EQUAL 1)
    set(first "${output}")
  elseif(NOT output STREQUAL first)
    message(FATAL_ERROR "One thread gave\n${first}\nbut ${threads} gave\n${output}")
  endif()
endforeach()
