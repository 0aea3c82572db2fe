#include "files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <memory>

#include "tracefuse/ir/errors.h"

namespace tracefuse::cli {

std::string read_text(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(path == "-" ? stdin : std::fopen(path.c_str(), "rb"));
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0)
    throw std::filesystem::filesystem_error("cannot read", path, {errno, std::generic_category()});
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw ValueError(path.string() + ", line 1: it is in UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

}  // namespace tracefuse::cli
