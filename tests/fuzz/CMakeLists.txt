# The tests replay what the fuzzers have found, with any compiler. Only Clang has the fuzzer itself.
add_library(fuzz_targets OBJECT arguments.cpp ir_mutator.cpp targets.cpp ../cpp/random_graphs.cpp)
target_link_libraries(fuzz_targets PUBLIC tracefuse::tracefuse fmt::fmt)
target_sources(fuzz_targets INTERFACE $<TARGET_OBJECTS:tracefuse_json>)
tracefuse_configure(fuzz_targets)
target_compile_options(fuzz_targets PRIVATE -O0)

if(TRACEFUSE_FUZZER)
  # RapidJSON adds to a null pointer when its stack is empty.
  target_compile_options(tracefuse_json PRIVATE -fno-sanitize=pointer-overflow)
  add_executable(tracefuse_fuzzer)
  target_link_libraries(tracefuse_fuzzer PRIVATE fuzz_targets)
  target_link_options(tracefuse_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
