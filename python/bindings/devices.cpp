// Arrays on a GPU, and their exchange with other libraries. The Python side follows the protocols' stream rules.

#include <nanobind/ndarray.h>

#include <bit>

#include "bindings.h"
#include "tracefuse/runtime/cuda.h"

namespace tracefuse::python {
namespace {

/// Keeps another library's array alive, and lets go of it from whichever thread is last.
struct Loan {
  nb::handle lender;
  bool is_read_only;

  void operator()(void* /*memory*/) const {
    if (!nb::is_alive()) return;
    const Locked lock;
    lender.dec_ref();
  }
};

void* as_pointer(std::uintptr_t address) { return std::bit_cast<void*>(address); }

Array borrow(Buffer buffer, nb::object lender, bool is_read_only) {
  // The owner's pointer must not be null, though that of an empty array may be.
  void* const token = lender.ptr();
  buffer.owner = std::shared_ptr<void>(token, Loan{lender.release(), is_read_only});
  return Array(std::move(buffer));
}

bool is_read_only(const Array& array) {
  const Loan* loan = std::get_deleter<Loan>(array.parts().at(0).owner);
  return loan != nullptr && loan->is_read_only;
}

Array from_pointer(std::uintptr_t address, std::string_view dtype, std::vector<std::int64_t> shape,
                   const std::optional<std::vector<std::int64_t>>& strides, nb::object lender, bool read_only) {
  Buffer buffer = Buffer::borrow(as_pointer(address), to_dtype(dtype), std::move(shape), Device::cuda());
  if (buffer.count() > 0) buffer.device = detail::device_of_address(buffer.data);
  if (strides) buffer.strides = *strides;
  return borrow(std::move(buffer), std::move(lender), read_only);
}

DType dtype_of_dlpack(nb::dlpack::dtype given) {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    if (dlpack_dtype(static_cast<DType>(number)) == given) return static_cast<DType>(number);
  }
  throw UnsupportedError("an argument has a dtype of " + std::to_string(given.bits) +
                         " bits that is not compiled; use bool, an integer, a float or a complex number");
}

// A producer may answer with a later version than was asked for, and nanobind would misread its layout.
void check_version(nb::handle capsule) {
  constexpr const char* name = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return;
  const std::uint32_t major = *static_cast<const std::uint32_t*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (major != 1)
    throw UnsupportedError("an argument is given in version " + std::to_string(major) +
                           " of DLPack, and only 1 is read");
}

Array from_dlpack(nb::handle capsule) {
  check_version(capsule);
  nb::ndarray<> writable;
  const bool read_only = !nb::try_cast(capsule, writable, false);
  const auto tensor = read_only ? nb::cast<nb::ndarray<nb::ro>>(capsule, false) : nb::ndarray<nb::ro>(writable);
  Buffer buffer =
      Buffer::borrow(tensor.data(), dtype_of_dlpack(tensor.dtype()),
                     {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()}, Device::cuda(tensor.device_id()));
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis)
    buffer.strides[axis] = tensor.stride(axis) * item_size(buffer.dtype);
  return borrow(std::move(buffer), keep_alive(std::make_shared<nb::ndarray<nb::ro>>(tensor)), read_only);
}

// Another library's memory is not ours to reuse, so it needs no care.
Array lent(const Array& array) {
  Buffer buffer = array.parts().at(0);
  if (std::get_deleter<Loan>(buffer.owner) == nullptr)
    buffer.owner = detail::lend_to_other_streams(buffer.owner, buffer.device);
  return Array(std::move(buffer));
}

// An object whose `__dlpack__` gives the capsule.
nb::object to_dlpack(const Array& array) {
  Buffer buffer = array.parts().at(0);
  if (buffer.count() == 0) buffer.data = nullptr;  // as DLPack asks
  return is_read_only(array) ? to_ndarray<nb::array_api, nb::ro>(buffer) : to_ndarray<nb::array_api>(buffer);
}

}  // namespace

void bind_devices(nb::module_& module) {
  const nb::call_guard<Unlocked> unlocked;
  nb::class_<Device>(module, "Device")
      .def(nb::init<std::string_view>())
      .def("__str__", &Device::str)
      .def_prop_ro("ordinal", &Device::ordinal);

  nb::class_<Array>(module, "Array")
      .def_prop_ro("type", &Array::type, nb::rv_policy::copy)
      .def_prop_ro("kind", [](const Array& self) { return self.type().kind(); })
      .def_prop_ro("device", [](const Array& self) { return self.type().device(); })
      .def_prop_ro("shape", &Array::shape)
      .def_prop_ro("dtype", [](const Array& self) { return to_string(self.type().dtype()); })
      .def_prop_ro("address", [](const Array& self) { return std::bit_cast<std::uintptr_t>(self.parts().at(0).data); })
      .def_prop_ro("strides", [](const Array& self) { return self.parts().at(0).strides; })
      .def_prop_ro("is_contiguous", [](const Array& self) { return self.parts().at(0).is_contiguous(); })
      .def_prop_ro("is_read_only", is_read_only)
      .def("lent", lent)
      .def("to_dlpack", to_dlpack);

  module.def("from_dlpack", from_dlpack);
  module.def("from_pointer", from_pointer, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("move_array", [](nb::handle object, Device device) {
    const Array array = to_array(object);
    return from_array([&] {
      const Unlocked released;
      return to_device(array, device);
    }());
  });

  module.def("device_names", cuda::device_names, unlocked);
  module.def("synchronize", cuda::synchronize, unlocked);
  module.def("set_pool_limit", cuda::set_pool_limit, unlocked);
  module.def("stream", [](Device device) { return std::bit_cast<std::uintptr_t>(cuda::stream(device)); });
  module.def("run_after", [](std::uintptr_t stream, Device device) { cuda::run_after(as_pointer(stream), device); });
  module.def("run_before", [](std::uintptr_t stream, Device device) { cuda::run_before(as_pointer(stream), device); });
}

}  // namespace tracefuse::python
