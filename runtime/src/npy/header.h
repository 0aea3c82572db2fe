#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bytes.h"
#include "tracefuse/ir/dtype.h"

namespace tracefuse::detail {

/// One item of an `.npy` file, or a field of one.
struct NpyItem {
  std::string name{};
  /// As the header writes it, such as `<f8`. Empty for a structure.
  std::string code{};
  std::int64_t offset = 0;
  /// Of one, where a field holds an array of them.
  std::int64_t bytes = 0;
  std::vector<std::int64_t> shape{};
  std::vector<NpyItem> fields{};

  /// Nothing for what is not a number that can be computed on.
  [[nodiscard]] std::optional<DType> dtype() const;
  [[nodiscard]] bool is_swapped() const;
};

struct NpyHeader {
  /// In UTF-8.
  std::string text;
  NpyItem item{};
  std::vector<std::int64_t> shape{};
  bool is_column_major = false;
  /// Where the data starts. All of it is there.
  std::int64_t start = 0;
};

NpyHeader read_header(const Bytes& bytes);

}  // namespace tracefuse::detail
