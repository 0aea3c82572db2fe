find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)

# Apart, so that the fuzzer can link it.
add_library(tracefuse_json OBJECT json_arrays.cpp json_document.cpp json_types.cpp)
target_link_libraries(tracefuse_json PRIVATE tracefuse fmt::fmt)
target_include_directories(tracefuse_json SYSTEM PRIVATE "${RAPIDJSON_INCLUDE_DIR}")
tracefuse_configure(tracefuse_json)

add_executable(tracefuse_command
  arguments.cpp
  files.cpp
  job.cpp
  machine_commands.cpp
  main.cpp
  program_commands.cpp
  results.cpp
  terminal.cpp
  value_text.cpp
)
target_link_libraries(tracefuse_command PRIVATE tracefuse tracefuse_json fmt::fmt ${MINIZIP_LIBRARY})
target_include_directories(tracefuse_command SYSTEM PRIVATE "${CLI11_INCLUDE_DIR}" "${RAPIDJSON_INCLUDE_DIR}")
target_compile_definitions(tracefuse_command PRIVATE TRACEFUSE_VERSION="${PROJECT_VERSION}")
set_target_properties(tracefuse_command PROPERTIES OUTPUT_NAME tracefuse EXPORT_NAME command)
tracefuse_configure(tracefuse_command)
# It only reads the command line, and optimising CLI11 would take longer than building the rest.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
