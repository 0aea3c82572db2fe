#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "interpreter_lock.h"
#include "tracefuse/program.h"
#include "tracefuse/reducers.h"

namespace tracefuse::python {

namespace nb = nanobind;

/// Views a Python int or float, a NumPy array or scalar, an Array, or for an Awkward array a (type of an item, length,
/// buffers) triple or the pair that `from_array` gives.
Array to_array(nb::handle object);
/// The same, where some are lazy arrays.
std::vector<Argument> to_arguments(const nb::list& objects);
/// A Python number, a NumPy array, a (type, buffers) pair for an Awkward array, or an Array for any on a GPU.
nb::object from_array(const Array& array);
/// A new NumPy array, which may be written, over a host buffer whose strides are whole items.
nb::object view_as_numpy(const Buffer& buffer);
Scalar to_scalar(nb::handle number);
nb::object from_scalar(const Scalar& value);
using OptionalAxes = std::optional<std::vector<int>>;
inline Axes to_axes(const OptionalAxes& axes) { return axes ? Axes(*axes) : Axes(); }
DType to_dtype(std::string_view name);
nb::dlpack::dtype dlpack_dtype(DType dtype);
nb::capsule keep_alive(std::shared_ptr<void> owner);

/// Views a buffer whose strides are whole items.
template <class... Traits>
nb::object to_ndarray(const Buffer& buffer) {
  const std::vector<std::size_t> shape(buffer.shape.begin(), buffer.shape.end());
  std::vector<std::int64_t> strides = buffer.strides;
  for (std::int64_t& stride : strides) stride /= item_size(buffer.dtype);
  const bool is_host = buffer.device.is_host();
  return nb::ndarray<Traits...>(buffer.data, shape.size(), shape.data(), keep_alive(buffer.owner), strides.data(),
                                dlpack_dtype(buffer.dtype), is_host ? nb::device::cpu::value : nb::device::cuda::value,
                                is_host ? 0 : buffer.device.ordinal())
      .cast(nb::rv_policy::reference);
}

/// As (tag, text, children) tuples.
detail::Nesting to_nesting(nb::handle tree);
nb::tuple from_nesting(const detail::Nesting& nesting);

void bind_awkward(nb::module_& module);
void bind_dense(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_dispatch(nb::module_& module);
void bind_lazy(nb::module_& module);
void bind_repeats(nb::module_& module);
void bind_tracing(nb::module_& module);

}  // namespace tracefuse::python

/// Python names a dtype by a string.
template <>
struct nanobind::detail::type_caster<tracefuse::DType> {
  NB_TYPE_CASTER(tracefuse::DType, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    std::string_view name;
    const auto dtype = try_cast(source, name) ? tracefuse::detail::parse_dtype(name) : std::nullopt;
    value = dtype.value_or(tracefuse::DType::bool_);
    return dtype.has_value();
  }
};
