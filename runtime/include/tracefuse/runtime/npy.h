#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tracefuse/runtime/lazy_array.h"

// NumPy's files. What the system refuses throws `std::filesystem::filesystem_error`, a damaged file ValueError, and a
// dtype that cannot be computed on UnsupportedError.
namespace tracefuse {

struct NpyOptions {
  /// The array of an `.npz` archive.
  std::optional<std::string> member{};
  /// The names that lead to a field of a structured array.
  std::vector<std::string> field{};
};

/// Reads only the header.
[[nodiscard]] LazyArray open_npy(const std::filesystem::path& path, const NpyOptions& options = {});
/// The names of the arrays in an `.npz` archive.
[[nodiscard]] std::vector<std::string> npz_members(const std::filesystem::path& path);
/// Writes a dense array, a chunk at a time. A file at `path` is replaced only once the new one is complete.
void save_npy(const std::filesystem::path& path, const LazyArray& array);
inline void save_npy(const std::filesystem::path& path, const Array& array) {
  save_npy(path, LazyArray(as_source(array)));
}

namespace detail {
Source npy_source(const std::filesystem::path& path, const NpyOptions& options);
/// For a structured array, its header, which is a Python literal.
std::optional<std::string> structured_npy_header(const std::filesystem::path& path, const NpyOptions& options);
/// The fields of what `options` lead to. None unless that is a structure.
std::vector<std::string> npy_fields(const std::filesystem::path& path, const NpyOptions& options);
/// All that comes before row-major data.
std::string npy_header_for(DType dtype, const std::vector<std::int64_t>& shape);
}  // namespace detail

}  // namespace tracefuse
