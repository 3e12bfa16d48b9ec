# Headers lie beside their sources but are included as <epifuse/...>. A tree of links in the build
# folder gives them those names. Sets EPIFUSE_INCLUDE_DIR.
set(EPIFUSE_INCLUDE_DIR "${PROJECT_BINARY_DIR}/include")
file(MAKE_DIRECTORY "${EPIFUSE_INCLUDE_DIR}/epifuse")
foreach(source core backends ops ops/epifuse.hpp ops/epifuse.h)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${source}" "${EPIFUSE_INCLUDE_DIR}/epifuse/${name}" SYMBOLIC)
endforeach()
