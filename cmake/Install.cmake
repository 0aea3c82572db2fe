# The library, its headers, the program and a package for find_package. A wheel holds them too, inside the Python package.

include(CMakePackageConfigHelpers)
if(SKBUILD)
  set(library_folder tracefuse)
  set(program_folder tracefuse/bin)
  set(header_folder tracefuse/include)
  set(package_folder tracefuse/cmake)
else()
  include(GNUInstallDirs)
  set(library_folder "${CMAKE_INSTALL_LIBDIR}")
  set(program_folder "${CMAKE_INSTALL_BINDIR}")
  set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}")
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tracefuse")
  install(FILES LICENSE NOTICE.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/tracefuse")
endif()

foreach(folder program_folder library_folder)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE full_${folder})
endforeach()
file(RELATIVE_PATH library_from_program "${full_program_folder}" "${full_library_folder}")
set_target_properties(tracefuse_command PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_program}")

install(TARGETS tracefuse tracefuse_plugin tracefuse_command EXPORT tracefuse
        LIBRARY DESTINATION "${library_folder}" RUNTIME DESTINATION "${program_folder}" INCLUDES DESTINATION "${header_folder}")
install(DIRECTORY ir/include/ runtime/include/ compiler/include/ DESTINATION "${header_folder}")
install(EXPORT tracefuse NAMESPACE tracefuse:: FILE tracefuse-config.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(tracefuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tracefuse-config-version.cmake" DESTINATION "${package_folder}")
