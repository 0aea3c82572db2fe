#include <algorithm>
#include <bit>
#include <memory>

#include "bindings.h"

namespace tracefuse::python {
namespace {

/// Ends the loan of a Python object's memory, from whichever thread lets go of it last.
struct ReleaseView {
  void operator()(void* memory) const {
    if (!nb::is_alive()) return;
    const Locked lock;
    const std::unique_ptr<Py_buffer> view(static_cast<Py_buffer*>(memory));
    PyBuffer_Release(view.get());
  }
};

DType dtype_of_format(std::string_view format, Py_ssize_t bytes) {
  const char code = format.back();
  if (code == '?') return DType::bool_;
  if (code == 'e') return DType::float16;
  if (code == 'f' || code == 'd') {
    const DType real = code == 'f' ? DType::float32 : DType::float64;
    return format.find('Z') == std::string_view::npos ? real : detail::complex_dtype(real);
  }
  if (std::string_view("bhilqBHILQ").find(code) != std::string_view::npos)
    return detail::integer_dtype(code >= 'a', static_cast<int>(bytes));
  throw TypeError("cannot compute on a buffer of format " + std::string(format));
}

Buffer to_buffer(nb::handle object) {
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), view.get(), PyBUF_RECORDS_RO) != 0) throw nb::python_error();
  const Py_buffer& lent = *view;
  Buffer buffer{.data = lent.buf, .owner = std::shared_ptr<void>(view.release(), ReleaseView())};
  buffer.dtype = dtype_of_format(lent.format, lent.itemsize);
  buffer.shape.assign(lent.shape, lent.shape + lent.ndim);
  buffer.strides.assign(lent.strides, lent.strides + lent.ndim);
  buffer.swapped = lent.format[0] == (std::endian::native == std::endian::little ? '>' : '<');
  return buffer;
}

template <class... Access>
nb::object wrap(const Buffer& buffer) {
  const nb::object array = to_ndarray<nb::numpy, Access...>(buffer);
  // nanobind gives `longlong`, which equals int64 as a dtype but is another class of scalar.
  return detail::is_integer(buffer.dtype) && item_size(buffer.dtype) == 8 ? array.attr("view")(to_string(buffer.dtype))
                                                                          : array;
}

nb::object from_buffer(const Buffer& buffer) {
  if (std::get_deleter<ReleaseView>(buffer.owner) == nullptr) return wrap(buffer);
  // An argument that was passed through is returned as itself, and a part of one as a read-only view.
  const auto& lent = *static_cast<const Py_buffer*>(buffer.owner.get());
  if (lent.buf == buffer.data && std::ranges::equal(buffer.shape, std::span(lent.shape, lent.ndim)) &&
      (buffer.count() <= 1 || std::ranges::equal(buffer.strides, std::span(lent.strides, lent.ndim))))
    return nb::borrow(lent.obj);
  return buffer.swapped || detail::Layout::of(buffer).byte_strides ? wrap(detail::packed_copy(buffer))
                                                                   : wrap<nb::ro>(buffer);
}

}  // namespace

nb::object view_as_numpy(const Buffer& buffer) { return wrap(buffer); }

Scalar to_scalar(nb::handle number) {
  if (PyBool_Check(number.ptr())) return Scalar(nb::cast<bool>(number));
  if (PyFloat_Check(number.ptr())) return Scalar(nb::cast<double>(number));
  if (std::int64_t value = 0; nb::try_cast(number, value)) return Scalar(value);
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return Scalar(value);
  throw OverflowError("a Python integer does not fit in 64 bits");
}

nb::object from_scalar(const Scalar& value) {
  if (value.dtype() == DType::bool_) return nb::bool_(value.as<bool>());
  if (detail::is_float(value.dtype())) return nb::float_(value.as<double>());
  return detail::is_signed(value.dtype()) ? nb::int_(value.as<std::int64_t>()) : nb::int_(value.as<std::uint64_t>());
}

DType to_dtype(std::string_view name) {
  const auto dtype = detail::parse_dtype(name);
  if (!dtype) throw UnsupportedError("the dtype " + std::string(name) + " is not compiled");
  return *dtype;
}

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  if (!detail::is_storage_only(dtype)) return detail::visit_dtype(dtype, []<class T>(T) { return nb::dtype<T>(); });
  return {static_cast<std::uint8_t>(detail::is_complex(dtype) ? Code::Complex : Code::Float),
          static_cast<std::uint8_t>(8 * item_size(dtype)), 1};
}

nb::capsule keep_alive(std::shared_ptr<void> owner) {
  return {new std::shared_ptr<void>(std::move(owner)),
          [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); }};
}

Array to_array(nb::handle object) {
  if (PyLong_CheckExact(object.ptr()) || PyFloat_CheckExact(object.ptr()) || PyBool_Check(object.ptr())) {
    const Array number(to_scalar(object));
    return {number.type().with_kind(Kind::python), number.parts()};
  }
  if (nb::isinstance<Array>(object)) return nb::cast<Array>(object);
  if (!PyTuple_Check(object.ptr())) return Array(to_buffer(object));
  std::vector<Buffer> parts;
  const bool is_pair = nb::len(object) == 2;
  for (const nb::handle part : object[is_pair ? 1 : 2]) parts.push_back(part.is_none() ? Buffer() : to_buffer(part));
  if (is_pair) return {nb::cast<const Type&>(object[0]), std::move(parts)};
  return {Type::regular(nb::cast<std::int64_t>(object[1]), nb::cast<const Type&>(object[0])).with_kind(Kind::awkward),
          std::move(parts)};
}

nb::object from_array(const Array& array) {
  const Type& type = array.type();
  if (!type.device().is_host()) return nb::cast(array, nb::rv_policy::copy);
  if (type.kind() == Kind::python && detail::is_complex(type.dtype()))
    return from_buffer(array.parts()[0]).attr("item")();
  if (type.kind() == Kind::python) return from_scalar(Scalar::load(type.dtype(), array.parts()[0].data));
  if (type.kind() == Kind::numpy) return from_buffer(array.parts()[0]);
  nb::list parts;
  for (const Buffer& part : array.parts()) parts.append(part.is_absent() ? nb::none() : from_buffer(part));
  return nb::make_tuple(nb::cast(type, nb::rv_policy::copy), parts);
}

detail::Nesting to_nesting(nb::handle tree) {
  detail::Nesting nesting{nb::cast<std::string>(tree[0]), nb::cast<std::string>(tree[1]), {}};
  for (const nb::handle child : tree[2]) nesting.children.push_back(to_nesting(child));
  return nesting;
}

nb::tuple from_nesting(const detail::Nesting& nesting) {
  nb::list children;
  for (const detail::Nesting& child : nesting.children) children.append(from_nesting(child));
  return nb::make_tuple(nesting.tag, nesting.text, nb::tuple(children));
}

}  // namespace tracefuse::python
