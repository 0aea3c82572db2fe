#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "tracefuse/runtime/cuda_libraries.h"
#include "tracefuse/runtime/environment.h"

namespace tracefuse::detail {
namespace {

namespace fs = std::filesystem;

// NVIDIA's wheels beside our own package come first, as the user asked for them. An empty folder is the loader's path.
std::vector<fs::path> folders_to_search(const std::string& cuda_12_wheel) {
  std::vector<fs::path> folders;
  if (Dl_info self{}; dladdr(reinterpret_cast<const void*>(&folders_to_search), &self) != 0) {
    const fs::path packages = fs::path(self.dli_fname).parent_path().parent_path();
    folders = {packages / "nvidia/cu13/lib", packages / "nvidia" / cuda_12_wheel / "lib"};
  }
  folders.emplace_back();
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto toolkit = text_from_environment(variable)) folders.push_back(fs::path(*toolkit) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

// A driver loads no code from a library of a later major version. Asking for its own initialises nothing.
bool driver_predates_cuda_13() {
  constexpr int cuda_13 = 13000;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* get_version = driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr;
  int version = 0;
  return get_version != nullptr && reinterpret_cast<int (*)(int*)>(get_version)(&version) == 0 && version < cuda_13;
}

}  // namespace

void* open_cuda_library(const std::string& stem, const std::string& cuda_12_wheel) {
  std::array names{"lib" + stem + ".so.13", "lib" + stem + ".so.12"};
  if (driver_predates_cuda_13()) std::ranges::reverse(names);
  for (const std::string& name : names) {
    for (const fs::path& folder : folders_to_search(cuda_12_wheel)) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

}  // namespace tracefuse::detail
