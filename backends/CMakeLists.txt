# The sources of hip/ need the GPU compiler that Kokkos selects, so they belong to the target in ops/.
find_package(hwy 1.0 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpu/*.cpp)
add_library(epifuse_cpu ${sources})
target_link_libraries(epifuse_cpu PUBLIC epifuse_core PRIVATE hwy::hwy)
# The formulas say where they fuse a multiply and an add; a compiler that chose for itself could round
# a loop's body and its tail differently. The loops are only usable optimised, whatever the build type;
# under sanitizers -O3 would take many minutes.
target_compile_options(epifuse_cpu PRIVATE $<$<NOT:$<CONFIG:Sanitize>>:-O3> -ffp-contract=off -fno-math-errno)
epifuse_host_only(epifuse_cpu)
epifuse_warnings(epifuse_cpu)
