#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tracefuse::detail {

/// `; did you mean 'sqrt'?`, or nothing if no candidate is near enough to be what was meant.
std::string suggestion(std::string_view given, const std::vector<std::string>& candidates);

}  // namespace tracefuse::detail
