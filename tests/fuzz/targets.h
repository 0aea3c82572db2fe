#pragma once

#include <string_view>

namespace tracefuse::fuzzing {

/// Gives any bytes to "types", "ir", "expressions", "npy", "npz", "json" or "layouts". False if they are refused.
/// Throws on a fault: an internal error, an exception that is not ours, or a wrong answer.
bool try_input(std::string_view target, std::string_view input);

}  // namespace tracefuse::fuzzing
