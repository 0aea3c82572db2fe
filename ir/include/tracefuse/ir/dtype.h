#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tracefuse {

enum class DType : std::uint8_t { bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float32, float64 };

[[nodiscard]] std::string_view to_string(DType dtype);

[[nodiscard]] constexpr int item_size(DType dtype) {
  constexpr std::array sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8};
  return sizes[static_cast<std::size_t>(dtype)];
}

namespace detail {
constexpr bool is_float(DType dtype) { return dtype >= DType::float32; }
constexpr bool is_signed(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

constexpr DType integer_dtype(bool has_sign, int bytes) {
  int index = static_cast<int>(has_sign ? DType::int8 : DType::uint8);
  for (; bytes > 1; bytes /= 2) ++index;
  return static_cast<DType>(index);
}

std::optional<DType> parse_dtype(std::string_view name);

template <class T>
concept Number = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// Calls `visitor` with a zero of the C++ type that stores `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::bool_: return visitor(bool{});
    case DType::int8: return visitor(std::int8_t{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::int64: return visitor(std::int64_t{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    case DType::uint32: return visitor(std::uint32_t{});
    case DType::uint64: return visitor(std::uint64_t{});
    case DType::float32: return visitor(float{});
    case DType::float64: break;
  }
  return visitor(double{});
}
}  // namespace detail

template <detail::Number T>
[[nodiscard]] constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::bool_;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    return detail::integer_dtype(std::is_signed_v<T>, sizeof(T));
  }
}

}  // namespace tracefuse
