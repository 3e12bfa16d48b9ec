# Each example checks its own result, and so is a test too.
file(GLOB sources CONFIGURE_DEPENDS [0-9][0-9]_*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(epifuse_example_${name} ${source})
  target_link_libraries(epifuse_example_${name} PRIVATE epifuse::epifuse)
  epifuse_warnings(epifuse_example_${name})
  add_test(NAME example_${name} COMMAND epifuse_example_${name})
endforeach()
