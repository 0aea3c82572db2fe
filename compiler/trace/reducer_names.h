#pragma once

#include <string_view>
#include <vector>

namespace tracefuse::detail {

/// What `reduce` takes, apart from the forms that skip NaN.
std::vector<std::string_view> reducer_names();

}  // namespace tracefuse::detail
