# Finds LLVM 19 or later, and sets StaticLLVM_LIBRARIES to the static libraries that the JIT needs.

file(GLOB debian_llvm_folders "/usr/lib/llvm-19/lib/cmake/llvm" "/usr/lib/llvm-[2-9][0-9]/lib/cmake/llvm")
find_package(LLVM REQUIRED CONFIG HINTS ${debian_llvm_folders})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "tracefuse needs LLVM 19 or later, and found ${LLVM_PACKAGE_VERSION}. "
                      "Install llvm-19-dev, or set LLVM_DIR.")
endif()

set(components orcjit passes nativecodegen)
# Only the tests read code for a processor that the host is not.
if(TRACEFUSE_TESTS AND AArch64 IN_LIST LLVM_TARGETS_TO_BUILD)
  list(APPEND components aarch64codegen)
  set(StaticLLVM_HAS_AARCH64 TRUE)
endif()
llvm_map_components_to_libnames(StaticLLVM_LIBRARIES ${components})
set(StaticLLVM_FOUND TRUE)
