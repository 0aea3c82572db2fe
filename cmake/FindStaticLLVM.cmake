# Finds LLVM 19 or later, and sets StaticLLVM_LIBRARIES to the static libraries that the JIT needs.

file(GLOB debian_llvm_folders "/usr/lib/llvm-19/lib/cmake/llvm" "/usr/lib/llvm-[2-9][0-9]/lib/cmake/llvm")
find_package(LLVM REQUIRED CONFIG HINTS ${debian_llvm_folders})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "tracefuse needs LLVM 19 or later, and found ${LLVM_PACKAGE_VERSION}. "
                      "Install llvm-19-dev, or set LLVM_DIR.")
endif()

llvm_map_components_to_libnames(StaticLLVM_LIBRARIES orcjit passes nativecodegen)
set(StaticLLVM_FOUND TRUE)
