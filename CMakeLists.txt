cmake_minimum_required(VERSION 3.25)
project(tracefuse VERSION 0.1.0 LANGUAGES C CXX)

option(TRACEFUSE_PYTHON "Build the Python module" OFF)
option(TRACEFUSE_TESTS "Build the C++ tests and examples" OFF)
option(TRACEFUSE_BENCHMARKS "Build the C++ benchmarks" OFF)
option(TRACEFUSE_WARNINGS_AS_ERRORS "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)

find_package(fmt REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(TBB REQUIRED)
find_package(StaticLLVM REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_library(HIGHWAY_SORT_LIBRARY hwy_contrib REQUIRED)

# One shared library, so that a process has one registry and one LLVM. LLVM's symbols stay hidden,
# since Numba, JAX and Triton bring their own.
add_library(tracefuse SHARED)
add_library(tracefuse::tracefuse ALIAS tracefuse)
add_subdirectory(ir)
add_subdirectory(runtime)
add_subdirectory(compiler)
target_link_libraries(tracefuse PRIVATE tracefuse_ir tracefuse_runtime tracefuse_compiler ${StaticLLVM_LIBRARIES})
foreach(layer ir runtime compiler)
  target_include_directories(tracefuse PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${layer}/include>")
endforeach()
target_compile_features(tracefuse PUBLIC cxx_std_20)
target_link_options(tracefuse PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
                    LINKER:--build-id LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)

# The C header alone, for plug-ins.
add_library(tracefuse_plugin INTERFACE)
add_library(tracefuse::plugin ALIAS tracefuse_plugin)
target_include_directories(tracefuse_plugin INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
set_target_properties(tracefuse_plugin PROPERTIES EXPORT_NAME plugin)

include(Install)
if(TRACEFUSE_PYTHON)
  add_subdirectory(python)
endif()
if(TRACEFUSE_BENCHMARKS OR TRACEFUSE_TESTS)
  add_subdirectory(benchmarks)
endif()
if(TRACEFUSE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/standin)
endif()
