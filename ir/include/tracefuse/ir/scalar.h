#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tracefuse/ir/dtype.h"

namespace tracefuse {

/// One number of any dtype but a complex one. Equality is of dtype and bits, so NaN equals itself and 0.0 is not -0.0.
class Scalar {
 public:
  Scalar() = default;

  template <detail::Number T>
  explicit Scalar(T value) : dtype_(dtype_of<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else {
      bits_ = static_cast<std::uint64_t>(+value);
    }
  }

  static Scalar load(DType dtype, const void* address);
  static std::optional<Scalar> parse(DType dtype, std::string_view text);
  /// The extremes of a dtype: infinities for floats.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::uint64_t bits() const { return bits_; }
  /// Converts as NumPy's `astype` does on x86-64.
  [[nodiscard]] Scalar cast(DType dtype) const;
  [[nodiscard]] std::string str() const;
  void store(void* address) const;

  template <detail::Number T>
  [[nodiscard]] T as() const {
    const std::uint64_t bits = dtype_ == dtype_of<T>() ? bits_ : cast(dtype_of<T>()).bits_;
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::bit_cast<double>(bits));
    } else {
      return static_cast<T>(bits);
    }
  }

  friend bool operator==(const Scalar&, const Scalar&) = default;

 private:
  DType dtype_ = DType::bool_;
  std::uint64_t bits_ = 0;
};

}  // namespace tracefuse
