find_package(Catch2 REQUIRED)

add_executable(tracefuse_tests
  test_cuda.cpp
  test_disk_cache.cpp
  test_expression.cpp
  test_fuzzed_inputs.cpp
  test_ir.cpp
  test_lazy.cpp
  test_limits.cpp
  test_messages.cpp
  test_numpy.cpp
  test_passes.cpp
  test_programs.cpp
  test_ragged_data.cpp
  test_random_graphs.cpp
  test_registry.cpp
  test_targets.cpp
  test_threads.cpp
  test_tracer.cpp
)
target_link_libraries(tracefuse_tests PRIVATE tracefuse::tracefuse fuzz_targets Eigen3::Eigen)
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

# Only the registry is built a second time for ThreadSanitizer. The preset thread-sanitizer builds everything so.
set(registry_sources ir/src/errors.cpp ir/src/op.cpp ir/src/scalar.cpp runtime/src/environment.cpp)
foreach(name array_type asking nplike preferences ranking registry versions)
  list(APPEND registry_sources runtime/src/dispatch/${name}.cpp)
endforeach()
list(TRANSFORM registry_sources PREPEND "${PROJECT_SOURCE_DIR}/")
add_library(sanitized_registry OBJECT ${registry_sources})
set_target_properties(sanitized_registry PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(sanitized_registry PUBLIC ../../ir/include ../../runtime/include)
target_link_libraries(sanitized_registry PUBLIC fmt::fmt)
target_compile_options(sanitized_registry PUBLIC -O1 -g1 -fsanitize=thread)
target_link_options(sanitized_registry PUBLIC -fsanitize=thread)

add_executable(dispatch_races dispatch_races.cpp)
target_link_libraries(dispatch_races PRIVATE sanitized_registry)
tracefuse_configure(dispatch_races)
# Older sanitizers cannot start under some kernels' address randomisation, which not every container lets us turn off.
execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_failure OUTPUT_QUIET ERROR_QUIET)
if(NOT setarch_failure)
  set(fixed_addresses setarch -R)
endif()
add_test(NAME "registering while other threads dispatch has no race" COMMAND ${fixed_addresses} $<TARGET_FILE:dispatch_races>)
