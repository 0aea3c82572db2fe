#pragma once

#include "tracefuse/runtime/registry.h"

namespace tracefuse::detail {

/// The registry of this process, with the built-in nplikes and those on the search path.
Registry& registry();

/// As `registry`, for a front end that gives the warnings about the search path its own way.
Registry& registry(const std::function<void(const std::string&)>& warn);

}  // namespace tracefuse::detail
