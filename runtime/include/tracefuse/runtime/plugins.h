#pragma once

#include <string>
#include <vector>

#include "tracefuse/runtime/registry.h"

namespace tracefuse::detail {

/// The manifests in the folders of TRACEFUSE_PLUGIN_PATH, and then in `tracefuse-plugins` beside the library.
std::vector<std::string> find_manifests();

/// Registers the back end of each manifest. Gives a warning for each one that is broken, duplicate or incompatible.
[[nodiscard]] std::vector<std::string> add_manifests(Registry& registry, const std::vector<std::string>& paths);

/// Opens a back end's shared library, and wraps one of its `TracefuseOp`s. Throws ValueError.
Implementation load_symbol(const Manifest& manifest, const std::string& symbol);

}  // namespace tracefuse::detail
