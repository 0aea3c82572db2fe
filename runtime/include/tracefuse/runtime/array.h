#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefuse/ir/scalar.h"
#include "tracefuse/ir/type.h"
#include "tracefuse/runtime/buffer.h"

namespace tracefuse {

namespace detail {
/// An Eigen matrix, array, map or block with memory of its own, told by its members so that Eigen need not be included.
template <class T>
concept EigenDense = requires(const T& matrix) {
  T::IsVectorAtCompileTime;
  matrix.rowStride();
  { matrix.data() } -> std::convertible_to<const typename T::Scalar*>;
};

template <class T>
concept NumberRange =
    std::ranges::contiguous_range<T> && ArrayItem<std::ranges::range_value_t<T>> && !EigenDense<std::remove_cvref_t<T>>;

template <class T>
Buffer borrow(const T& values) {
  if constexpr (EigenDense<T>) {
    constexpr std::int64_t item = sizeof(typename T::Scalar);
    Buffer buffer = Buffer::borrow(values.data(), dtype_of<typename T::Scalar>(), {values.size()});
    buffer.strides = {values.innerStride() * item};
    if constexpr (!T::IsVectorAtCompileTime) {
      buffer.shape = {values.rows(), values.cols()};
      buffer.strides = {values.rowStride() * item, values.colStride() * item};
    }
    return buffer;
  } else {
    return Buffer::borrow(std::ranges::data(values), dtype_of<std::ranges::range_value_t<T>>(),
                          {std::ranges::ssize(values)});
  }
}

template <class T>
constexpr bool is_constant = std::is_const_v<std::remove_pointer_t<decltype(std::data(std::declval<T&>()))>>;

// A temporary is moved into the buffer, so that the view of it cannot dangle.
template <class T>
Buffer view_of(T&& values) {
  if constexpr (std::is_lvalue_reference_v<T>) {
    Buffer buffer = borrow(values);
    buffer.is_read_only = is_constant<T>;
    return buffer;
  } else {
    auto kept = std::make_shared<std::remove_cv_t<T>>(std::forward<T>(values));
    Buffer buffer = borrow(*kept);
    buffer.owner = std::move(kept);
    buffer.is_read_only = is_constant<T>;
    return buffer;
  }
}
}  // namespace detail

/// Data of any type: what a program takes and returns. Copies share their memory.
class Array {
 public:
  explicit Array(Buffer values);
  /// `parts` has a buffer for each number, `var` (offsets), option (true where present) and opaque item (int64
  /// handles) of `type`, depth first.
  Array(Type type, std::vector<Buffer> parts);

  /// Views a vector, a span or an Eigen object, which must outlive the array unless it is a temporary.
  template <class T>
    requires detail::NumberRange<T> || detail::EigenDense<std::remove_cvref_t<T>>
  Array(T&& values) : Array(detail::view_of(std::forward<T>(values))) {}

  Array(const Scalar& value);
  template <detail::Number T>
  Array(T value) : Array(Scalar(value)) {}

  /// List `i` holds the items of `content` from `offsets[i]` up to `offsets[i + 1]`.
  static Array lists(const Array& offsets, const Array& content);
  static Array record(const std::vector<std::pair<std::string, Array>>& fields);
  /// `content` where `present` is true, None elsewhere.
  static Array option(const Array& present, const Array& content);

  /// The same contiguous numbers under another shape.
  [[nodiscard]] Array reshape(std::vector<std::int64_t> shape) const;

  [[nodiscard]] const Type& type() const { return type_; }
  [[nodiscard]] std::vector<std::int64_t> shape() const;
  [[nodiscard]] const std::vector<Buffer>& parts() const { return parts_; }

  /// The numbers of a contiguous host array with no lists, records or options. Throws TypeError for another dtype.
  template <detail::ArrayItem T>
  [[nodiscard]] std::span<const T> values() const {
    const Buffer& buffer = host_numbers(dtype_of<T>());
    return {static_cast<const T*>(buffer.data), static_cast<std::size_t>(buffer.count())};
  }

  /// The number of an array with one item.
  template <detail::Number T>
  [[nodiscard]] T item() const {
    return only_item().as<T>();
  }

  [[nodiscard]] Array offsets() const;
  [[nodiscard]] Array present() const;
  /// What the lists, or the option, hold.
  [[nodiscard]] Array content() const;
  [[nodiscard]] Array field(std::string_view name) const;

 private:
  void take_device_of_parts();
  [[nodiscard]] const Buffer& contiguous_numbers(DType dtype) const;
  [[nodiscard]] const Buffer& host_numbers(DType dtype) const;
  [[nodiscard]] Scalar only_item() const;
  [[nodiscard]] const Type& item_type() const;
  [[nodiscard]] Array first_part(Type::Form form, const char* what) const;

  Type type_;
  std::vector<Buffer> parts_;
};

/// The array in the memory of `device`: itself if it is there, and otherwise a copy.
[[nodiscard]] Array to_device(const Array& array, Device device = Device::cuda());
[[nodiscard]] inline Array to_host(const Array& array) { return to_device(array, {}); }

}  // namespace tracefuse
