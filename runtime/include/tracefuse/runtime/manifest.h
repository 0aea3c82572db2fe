#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tracefuse/ir/device.h"

namespace tracefuse {

/// What a back end declares of itself. It is enough to decide whether to ask it, so nothing is loaded before that.
struct Manifest {
  std::string name;
  /// Each is `module:qualname`, with `~` before it for subclasses too, or `@` for an abstract base. A C++ class is in
  /// the module `c++`, and has no template arguments: `c++:std::vector`.
  std::vector<std::string> primary_types{};
  /// Taken only beside an array of a primary type.
  std::vector<std::string> secondary_types{};
  /// The back ends that it is asked before, and after. Those that are not installed are ignored.
  std::vector<std::string> before{};
  std::vector<std::string> after{};
  /// Whether it is asked only when it is prioritized or pinned.
  bool is_opt_in = false;
  /// The memory that it computes in.
  std::vector<Device::Kind> devices{Device::Kind::host};
  /// The nplike of offsets and indices, where that is not itself.
  std::string index_nplike{};
  /// The Python function, as `module:qualname`, that makes one of its arrays from a DLPack array.
  std::string from_dlpack{};
  /// Whether its arrays may never be written, which DLPack does not always tell.
  bool is_immutable = false;
  /// The path of its shared library.
  std::string library{};
  /// For each op or dispatchable function, its version: a symbol of the library, or `module:qualname` in Python.
  std::map<std::string, std::string, std::less<>> offers{};
};

/// Reads a TOML file. Throws ValueError with the cause.
[[nodiscard]] Manifest read_manifest(const std::string& path);

}  // namespace tracefuse
