#pragma once

#include <cstdint>
#include <string_view>

#include "tracefuse/runtime/array.h"

namespace tracefuse::fuzzing {

/// Makes arrays of given types from a fuzzer's bytes, which it reads in a circle.
class ArrayMaker {
 public:
  /// Unless `is_careful`, offsets, indices and the lengths of buffers are now and then wrong.
  ArrayMaker(std::string_view bytes, bool is_careful) : bytes_(bytes), is_careful_(is_careful) {}

  std::uint8_t next();
  Array make(const Type& type);

 private:
  std::int64_t perhaps_wrong(std::int64_t right);
  Buffer numbers(DType dtype, std::int64_t count);
  void add_parts(const Type& type, std::int64_t length, std::vector<Buffer>& parts);

  std::string_view bytes_;
  bool is_careful_;
  std::size_t position_ = 0;
  detail::SizeValues sizes_;
};

}  // namespace tracefuse::fuzzing
