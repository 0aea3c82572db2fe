#pragma once

#include <filesystem>
#include <string>

namespace tracefuse::cli {

/// `-` is standard input. Throws `filesystem_error`, or ValueError for text that is not in UTF-8's family.
std::string read_text(const std::filesystem::path& path);
/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);
inline bool is_of_json_lines(const std::string& extension) { return extension == ".jsonl" || extension == ".ndjson"; }

}  // namespace tracefuse::cli
