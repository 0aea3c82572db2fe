#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "json_document.h"
#include "tracefuse/program.h"

namespace tracefuse::cli {

using Types = std::map<std::string, Type>;

/// One array that the command line gives. A file's members are named as in `routes.features`.
struct NamedArgument {
  std::string name;
  /// Nothing for a member that cannot be computed on, and then `problem` says why.
  std::optional<Argument> value{};
  std::string problem{};
};

/// Each is `name: type`.
Types parse_types(const std::vector<std::string>& declarations);
/// Each is `name=file`, `name=value` or a file with named members. JSON is read as its type, if it has one.
std::vector<NamedArgument> open_arguments(const std::vector<std::string>& bindings, const Types& types,
                                          JsonValues& json);

}  // namespace tracefuse::cli
