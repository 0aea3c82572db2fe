include(CheckLinkerFlag)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The hot code is generated at run time; -O3 here would only slow the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(TRACEFUSE_CCACHE ccache)
if(TRACEFUSE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${TRACEFUSE_CCACHE}")
endif()

check_linker_flag(CXX -fuse-ld=lld TRACEFUSE_HAS_LLD)
if(TRACEFUSE_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

function(tracefuse_configure target)
  # Folding and the reference must round after each operation, as NumPy does.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -ffp-contract=off)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports these falsely inside std::string and std::optional.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC can split an empty cold part off a function. lld lets its unwind entry hide that of the next function, and an
    # exception that passes through there aborts.
    target_compile_options(${target} PRIVATE -fno-reorder-blocks-and-partition)
  endif()
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TRACEFUSE_WARNINGS_AS_ERRORS})
endfunction()

# A layer sees only the headers of the layers that it links.
function(tracefuse_add_layer target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
  target_link_libraries(${target} PRIVATE fmt::fmt)
  tracefuse_configure(${target})
endfunction()
