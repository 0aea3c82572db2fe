# The library, its headers and a package for find_package. A wheel holds them too, inside the Python package.

include(CMakePackageConfigHelpers)
if(SKBUILD)
  set(library_folder tracefuse)
  set(header_folder tracefuse/include)
  set(package_folder tracefuse/cmake)
else()
  include(GNUInstallDirs)
  set(library_folder "${CMAKE_INSTALL_LIBDIR}")
  set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}")
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tracefuse")
endif()

install(TARGETS tracefuse tracefuse_plugin EXPORT tracefuse LIBRARY DESTINATION "${library_folder}"
        INCLUDES DESTINATION "${header_folder}")
install(DIRECTORY ir/include/ runtime/include/ compiler/include/ DESTINATION "${header_folder}")
install(EXPORT tracefuse NAMESPACE tracefuse:: FILE tracefuse-config.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(tracefuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tracefuse-config-version.cmake" DESTINATION "${package_folder}")
