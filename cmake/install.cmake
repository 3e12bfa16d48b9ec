# The install tree, its package for find_package(epifuse), and the CPack archive.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

block()
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/epifuse")
  set(libraries epifuse epifuse_core epifuse_cpu)

  # A GPU compiler instantiates a pipeline's kernels in the caller's file, so it needs their headers too.
  set(private_headers "/ops/(c|fortran|epifuse[.]h|epifuse[.]hpp)$")
  if(EPIFUSE_GPU_BACKEND)
    install(DIRECTORY backends/hip DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/epifuse/backends"
            FILES_MATCHING PATTERN "*.hpp")
  else()
    string(APPEND private_headers "|/ops/gpu$")
  endif()
  install(DIRECTORY core ops DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/epifuse"
          FILES_MATCHING REGEX "[.](hpp|inl)$" REGEX "${private_headers}" EXCLUDE)
  install(FILES ops/epifuse.hpp ops/epifuse.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/epifuse")

  if(EPIFUSE_HAS_FORTRAN)
    list(APPEND libraries epifuse_fortran)
    set(module_folder "${CMAKE_INSTALL_LIBDIR}/epifuse/modules")
    target_include_directories(epifuse_fortran PUBLIC "$<INSTALL_INTERFACE:${module_folder}>")
    get_target_property(modules epifuse_fortran Fortran_MODULE_DIRECTORY)
    install(DIRECTORY "${modules}/" DESTINATION "${module_folder}")
    set_target_properties(epifuse_fortran PROPERTIES EXPORT_NAME fortran)
  endif()

  set_target_properties(epifuse_core PROPERTIES EXPORT_NAME core)
  set_target_properties(epifuse_cpu PROPERTIES EXPORT_NAME cpu)
  set_target_properties(${libraries} PROPERTIES VERSION ${PROJECT_VERSION} INSTALL_RPATH_USE_LINK_PATH ON
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  install(TARGETS ${libraries} EXPORT epifuse INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT epifuse NAMESPACE epifuse:: FILE targets.cmake DESTINATION "${package_folder}")

  get_target_property(EPIFUSE_LIBRARY_TYPE epifuse TYPE)
  configure_file(cmake/epifuseConfig.cmake.in epifuseConfig.cmake @ONLY)
  write_basic_package_version_file(epifuseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES "${PROJECT_BINARY_DIR}/epifuseConfig.cmake" "${PROJECT_BINARY_DIR}/epifuseConfigVersion.cmake"
                cmake/repair_kokkos.cmake DESTINATION "${package_folder}")
  install(FILES README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
endblock()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME epifuse-${PROJECT_VERSION}-${EPIFUSE_SELECTED_BACKEND})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build/|[.]git/)")
  include(CPack)
endif()
