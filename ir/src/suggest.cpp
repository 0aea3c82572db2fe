#include "tracefuse/ir/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace tracefuse::detail {
namespace {

constexpr std::size_t longest_name = 100;

// Insertions, deletions, changes and swaps of neighbours, whatever the case.
std::size_t edits_between(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string suggestion(std::string_view given, const std::vector<std::string>& candidates) {
  const std::string* nearest = nullptr;
  std::size_t fewest = ((given.size() + 1) / 3) + 1;
  for (const std::string& each : candidates) {
    if (std::max(given.size(), each.size()) > longest_name) continue;
    if (const std::size_t edits = edits_between(given, each); edits < std::min(fewest, each.size())) {
      fewest = edits;
      nearest = &each;
    }
  }
  return nearest != nullptr ? "; did you mean '" + *nearest + "'?" : "";
}

}  // namespace tracefuse::detail
