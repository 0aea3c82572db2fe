#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tracefuse {

enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  /// Computed on as float32, and rounded after each operation.
  float16,
  /// Computed on as pairs of floats.
  complex64,
  complex128,
};

[[nodiscard]] std::string_view to_string(DType dtype);

[[nodiscard]] constexpr int item_size(DType dtype) {
  constexpr std::array sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 8, 16};
  return sizes[static_cast<std::size_t>(dtype)];
}

namespace detail {
constexpr bool is_float(DType dtype) { return dtype >= DType::float32 && dtype <= DType::float16; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::complex64; }
constexpr bool is_inexact(DType dtype) { return dtype >= DType::float32; }
/// Whether the graph only moves and converts it.
constexpr bool is_storage_only(DType dtype) { return dtype >= DType::float16; }
constexpr bool is_signed(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

constexpr DType integer_dtype(bool has_sign, int bytes) {
  int index = static_cast<int>(has_sign ? DType::int8 : DType::uint8);
  for (; bytes > 1; bytes /= 2) ++index;
  return static_cast<DType>(index);
}

/// The dtype of a number's real part.
constexpr DType component_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

constexpr DType complex_dtype(DType component) {
  return component == DType::float64 ? DType::complex128 : DType::complex64;
}

/// The float as wide as a signed integer, and the other way.
constexpr DType reinterpreted_dtype(DType dtype) {
  if (is_float(dtype)) return integer_dtype(true, item_size(dtype));
  return item_size(dtype) == 8 ? DType::float64 : DType::float32;
}

std::optional<DType> parse_dtype(std::string_view name);

template <class T>
concept Number = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// A `std::complex`, told by its members so that its header need not be included.
template <class T>
concept ComplexNumber =
    std::is_floating_point_v<typename T::value_type> && sizeof(T) == 2 * sizeof(typename T::value_type) &&
    sizeof(T) <= 16 && requires(const T& z) { z.imag(); };

template <class T>
concept ArrayItem = Number<T> || ComplexNumber<T>;

/// Calls `visitor` with a zero of the C++ type that holds a value of `dtype`, or of its real part.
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
    case DType::float16:
    case DType::complex64:
    case DType::float32: return visitor(float{});
    case DType::complex128:
    case DType::float64: break;
  }
  return visitor(double{});
}
}  // namespace detail

template <detail::ArrayItem T>
[[nodiscard]] constexpr DType dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::bool_;
  } else if constexpr (detail::ComplexNumber<T>) {
    return sizeof(T) == 8 ? DType::complex64 : DType::complex128;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    return detail::integer_dtype(std::is_signed_v<T>, sizeof(T));
  }
}

}  // namespace tracefuse
