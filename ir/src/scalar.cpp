#include "tracefuse/ir/scalar.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "tracefuse/ir/errors.h"

namespace tracefuse {
namespace {

constexpr std::array<std::string_view, 14> dtype_names{"bool",    "int8",    "int16",     "int32",     "int64",
                                                       "uint8",   "uint16",  "uint32",    "uint64",    "float32",
                                                       "float64", "float16", "complex64", "complex128"};

constexpr std::uint16_t half_infinity = 0x7C00;
constexpr std::uint16_t half_nan = 0x7E00;
constexpr std::uint16_t half_sign = 0x8000;

std::uint16_t to_half(double value) {
  const std::uint16_t sign = std::signbit(value) ? half_sign : 0;
  if (std::isnan(value)) return sign | half_nan;
  const double magnitude = std::min(std::abs(value), 0x1p16);
  const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::rint(std::ldexp(magnitude, 10 - exponent))));
}

double from_half(std::uint16_t bits) {
  const std::uint16_t rest = bits & (half_sign - 1);
  const int exponent = std::max(rest >> 10, 1) - 1;
  double magnitude = std::ldexp(rest - (exponent << 10), exponent - 24);
  if (rest >= half_infinity) magnitude = rest == half_infinity ? std::numeric_limits<double>::infinity() : std::nan("");
  return std::copysign(magnitude, bits >= half_sign ? -1 : 1);
}

// The processor's conversion: whatever does not fit becomes the lowest integer.
template <class Integer>
Integer truncate(double value) {
  constexpr Integer lowest = std::numeric_limits<Integer>::min();
  return std::abs(value) < -static_cast<double>(lowest) ? static_cast<Integer>(value) : lowest;
}

template <class T>
T from_float(double value) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    constexpr double half = 0x1p63;
    if (value >= half) return static_cast<T>(truncate<std::int64_t>(value - half)) ^ (T{1} << 63U);
    return static_cast<T>(truncate<std::int64_t>(value));
  } else if constexpr (sizeof(T) == 8 || std::is_same_v<T, std::uint32_t>) {
    return static_cast<T>(truncate<std::int64_t>(value));
  } else {
    return static_cast<T>(truncate<std::int32_t>(value));
  }
}

}  // namespace

std::string_view to_string(DType dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> detail::parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) return std::nullopt;
  return static_cast<DType>(found - dtype_names.begin());
}

Scalar Scalar::load(DType dtype, const void* address) {
  if (dtype == DType::bool_) return Scalar(*static_cast<const unsigned char*>(address) != 0);
  if (dtype == DType::float16) return Scalar(from_half(load(DType::uint16, address).bits_)).cast(dtype);
  if (detail::is_complex(dtype)) throw TypeError("a complex number is not one real number");
  return detail::visit_dtype(dtype, [&](auto value) {
    std::memcpy(&value, address, sizeof value);
    return Scalar(value);
  });
}

void Scalar::store(void* address) const {
  if (dtype_ == DType::float16) {
    Scalar(to_half(as<double>())).store(address);
    return;
  }
  detail::visit_dtype(dtype_, [&]<class T>(T) {
    const T value = as<T>();
    std::memcpy(address, &value, sizeof value);
  });
}

std::optional<Scalar> Scalar::parse(DType dtype, std::string_view text) {
  if (detail::is_complex(dtype)) return std::nullopt;
  return detail::visit_dtype(dtype, [&]<class T>(T value) -> std::optional<Scalar> {
    if constexpr (std::is_same_v<T, bool>) {
      if (text != "true" && text != "false") return std::nullopt;
      value = text == "true";
    } else {
      const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
      if (error != std::errc() || end != text.end()) return std::nullopt;
    }
    return Scalar(value).cast(dtype);
  });
}

Scalar Scalar::lowest(DType dtype) {
  if (detail::is_float(dtype)) return Scalar(-std::numeric_limits<double>::infinity()).cast(dtype);
  return detail::visit_dtype(dtype, []<class T>(T) { return Scalar(std::numeric_limits<T>::min()); });
}

Scalar Scalar::highest(DType dtype) {
  if (detail::is_float(dtype)) return Scalar(std::numeric_limits<double>::infinity()).cast(dtype);
  return detail::visit_dtype(dtype, []<class T>(T) { return Scalar(std::numeric_limits<T>::max()); });
}

Scalar Scalar::cast(DType dtype) const {
  if (detail::is_complex(dtype)) throw UnsupportedError("this is not compiled for complex numbers");
  if (dtype == DType::float16) {
    Scalar rounded(from_half(to_half(as<double>())));
    rounded.dtype_ = dtype;
    return rounded;
  }
  return detail::visit_dtype(dtype, [&]<class T>(T) {
    if (detail::is_float(dtype_)) return Scalar(from_float<T>(std::bit_cast<double>(bits_)));
    if (detail::is_signed(dtype_)) return Scalar(static_cast<T>(static_cast<std::int64_t>(bits_)));
    return Scalar(static_cast<T>(bits_));
  });
}

std::string Scalar::str() const {
  return detail::visit_dtype(dtype_, [&]<class T>(T) { return fmt::format("{}", as<T>()); });
}

}  // namespace tracefuse
