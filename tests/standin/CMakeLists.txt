# A stand-in for the CUDA driver that interprets PTX and checks it strictly. It needs no CUDA toolkit.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(standin LANGUAGES CXX)
  option(TRACEFUSE_WARNINGS_AS_ERRORS "Treat warnings as errors" OFF)
  include(../../cmake/Toolchain.cmake)
  find_package(fmt REQUIRED)
endif()

add_library(standin_driver SHARED
  api.cpp collective_ops.cpp conversion_ops.cpp decoder.cpp driver.cpp float_ops.cpp integer_ops.cpp memory_ops.cpp
  module.cpp ptx.cpp scheduler.cpp streams.cpp)
tracefuse_configure(standin_driver)
set_source_files_properties(conversion_ops.cpp float_ops.cpp PROPERTIES COMPILE_OPTIONS -frounding-math)
set_target_properties(standin_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_compile_options(standin_driver PRIVATE -fno-semantic-interposition)
target_link_libraries(standin_driver PRIVATE fmt::fmt)
# NVRTC opens and closes the driver; its state must outlive that.
target_link_options(standin_driver PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:--no-undefined LINKER:-z,nodelete)

# NVIDIA's cuBLAS has machine code only, so this one is loaded with the driver and found first.
add_library(standin_blas SHARED blas.cpp)
tracefuse_configure(standin_blas)
set_target_properties(standin_blas PROPERTIES OUTPUT_NAME cublas SUFFIX .so.13)
target_link_libraries(standin_driver PRIVATE -Wl,--no-as-needed standin_blas)
