// Finding manifests, and registering their back ends.

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/plugins.h"

namespace tracefuse::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> search_path() {
  std::vector<fs::path> folders;
  std::istringstream list(std::string(text_from_environment("TRACEFUSE_PLUGIN_PATH").value_or("")));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  if (Dl_info library{}; dladdr(reinterpret_cast<void*>(&search_path), &library) != 0)
    folders.push_back(fs::path(library.dli_fname).parent_path() / "tracefuse-plugins");
  return folders;
}

}  // namespace

std::vector<std::string> find_manifests() {
  std::vector<std::string> paths;
  for (const fs::path& folder : search_path()) {
    std::error_code ignored;  // as in PATH, a folder need not exist
    std::set<std::string> own;
    for (fs::directory_iterator entry(fs::canonical(folder, ignored), ignored), end; entry != end;
         entry.increment(ignored)) {
      if (entry->path().extension() == ".toml") own.insert(entry->path().string());
    }
    for (const std::string& path : own) {
      if (std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
  }
  return paths;
}

std::vector<std::string> add_manifests(Registry& registry, const std::vector<std::string>& paths) {
  std::vector<std::string> warnings;
  for (const std::string& path : paths) {
    try {
      registry.add(std::make_shared<Nplike>(read_manifest(path)));
    } catch (const ValueError& error) {
      warnings.push_back(fmt::format("the back end of {} is skipped: {}", path, error.what()));
    }
  }
  return warnings;
}

}  // namespace tracefuse::detail
