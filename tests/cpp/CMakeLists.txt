find_package(Catch2 REQUIRED)

add_executable(tracefuse_tests
  random_graphs.cpp
  test_cuda.cpp
  test_ir.cpp
  test_numpy.cpp
  test_passes.cpp
  test_programs.cpp
  test_ragged_data.cpp
  test_random_graphs.cpp
  test_registry.cpp
  test_tracer.cpp
)
target_link_libraries(tracefuse_tests PRIVATE tracefuse::tracefuse Eigen3::Eigen)
if(Catch2_VERSION VERSION_LESS 3)
  target_sources(tracefuse_tests PRIVATE main.cpp)
  target_link_libraries(tracefuse_tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(tracefuse_tests PRIVATE Catch2::Catch2WithMain)
endif()
# Only to check our table of driver functions, where there is a toolkit.
find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(tracefuse_tests SYSTEM PRIVATE "${CUDA_HEADERS}")
endif()
tracefuse_configure(tracefuse_tests)
# The tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(tracefuse_tests PRIVATE -O0)

include(Catch)
catch_discover_tests(tracefuse_tests PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
