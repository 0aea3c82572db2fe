// Repeats a small call that has been prepared. It reads and makes arrays through NumPy's C interface, since the buffer
// protocol alone would take longer than the work.

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <algorithm>
#include <array>
#include <cstring>

#include "bindings.h"
#include "tracefuse/registry.h"
#include "tracefuse/runtime/environment.h"
#include "tracefuse/runtime/preferences.h"
#include "tracefuse/runtime/prepared_call.h"

// It needs Python's header first.
#include <numpy/arrayobject.h>

namespace tracefuse::python {
namespace {

using detail::PreparedCall;

constexpr npy_intp most_items = 1 << 16;

/// The addresses of some arguments, and their form: all that a prepared call assumes of them.
class Arguments {
 public:
  /// False unless each is a small NumPy array, a number, a boolean, a short string or None.
  bool read(const nb::tuple& values) {
    const std::span items(PySequence_Fast_ITEMS(values.ptr()), values.size());
    return std::ranges::all_of(items,
                               [&](PyObject* item) { return count_ < PreparedCall::most_arrays && read_one(item); });
  }

  [[nodiscard]] std::string_view form() const { return {form_.data(), length_}; }
  void add(void* address) { addresses_.at(count_++) = address; }
  [[nodiscard]] std::span<void* const> addresses() const { return std::span(addresses_).first(count_); }

 private:
  enum class Tag : std::uint8_t { array, numpy_scalar, integer, real, text, yes, no, none };

  bool note(const void* data, std::size_t bytes) {
    if (bytes > form_.size() - length_) return false;
    if (bytes > 0) std::memcpy(&form_[length_], data, bytes);
    length_ += bytes;
    return true;
  }

  bool note(Tag tag, std::int64_t first = 0, std::int64_t second = 0) {
    const std::array header{static_cast<std::int64_t>(tag) | (first << 8U) | (second << 32U)};
    return note(header.data(), sizeof header);
  }

  template <class Number>
  bool hold(Tag tag, Number number) {
    add(std::memcpy(numbers_[count_].data(), &number, sizeof number));
    return note(tag);
  }

  bool read_array(PyArrayObject* array) {
    const int rank = PyArray_NDIM(array);
    add(PyArray_DATA(array));
    return PyTypeNum_ISNUMBER(PyArray_TYPE(array)) && PyArray_ISNOTSWAPPED(array) &&
           PyArray_SIZE(array) <= most_items && note(Tag::array, PyArray_TYPE(array), rank) &&
           note(PyArray_DIMS(array), rank * sizeof(npy_intp)) && note(PyArray_STRIDES(array), rank * sizeof(npy_intp));
  }

  bool read_numpy_scalar(PyObject* value) {
    const nb::object dtype = nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(value)));
    const auto* described = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
    const bool is_number = PyTypeNum_ISNUMBER(described->type_num);
    if (!is_number || PyDataType_ELSIZE(described) > npy_intp{sizeof numbers_[0]}) return false;
    PyArray_ScalarAsCtype(value, numbers_[count_].data());
    add(numbers_[count_].data());
    return note(Tag::numpy_scalar, described->type_num);
  }

  bool read_one(PyObject* value) {
    if (PyArray_CheckExact(value)) return read_array(reinterpret_cast<PyArrayObject*>(value));
    if (PyFloat_CheckExact(value)) return hold(Tag::real, PyFloat_AS_DOUBLE(value));
    if (PyLong_CheckExact(value)) {
      int overflow = 0;
      const std::int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
      return overflow == 0 && hold(Tag::integer, number);
    }
    if (value == Py_None) return note(Tag::none);
    if (PyBool_Check(value)) return note(value == Py_True ? Tag::yes : Tag::no);
    if (PyUnicode_CheckExact(value)) {
      const Py_ssize_t length = PyUnicode_GET_LENGTH(value);
      return PyUnicode_IS_ASCII(value) && note(Tag::text, 0, length) && note(PyUnicode_DATA(value), length);
    }
    return PyArray_CheckAnyScalarExact(value) != 0 && read_numpy_scalar(value);
  }

  std::array<char, 1024> form_;
  std::size_t length_ = 0;
  std::array<void*, PreparedCall::most_arrays> addresses_;
  std::size_t count_ = 0;
  std::array<std::array<std::int64_t, 2>, PreparedCall::most_arrays> numbers_;
};

class Repeat {
 public:
  Repeat(detail::Prepared prepared, std::string_view form, std::uint64_t generation)
      : prepared_(std::move(prepared)), form_(form), generation_(generation) {
    const nb::object dtype = nb::module_::import_("numpy").attr("dtype");
    for (const PreparedCall::Result& result : prepared_.call->results())
      dtypes_.push_back(dtype(to_string(result.dtype)));
  }

  /// A tuple of the results, or None where the call must be made the usual way.
  [[nodiscard]] nb::object run(const nb::tuple& values) const {
    Arguments arguments;
    if (registry_->generation() != generation_ || !arguments.read(values) || arguments.form() != form_)
      return nb::none();
    if (prepared_.guards_hold && !prepared_.guards_hold(arguments.addresses())) return nb::none();
    nb::object results = nb::steal(PyTuple_New(std::ssize(dtypes_)));
    if (!results.is_valid()) throw nb::python_error();
    for (std::size_t i = 0; i < dtypes_.size(); ++i) {
      const std::vector<std::int64_t>& shape = prepared_.call->results()[i].shape;
      PyObject* array =
          PyArray_NewFromDescr(&PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtypes_[i].inc_ref().ptr()),
                               static_cast<int>(shape.size()), shape.data(), nullptr, nullptr, 0, nullptr);
      if (array == nullptr) throw nb::python_error();
      PyTuple_SET_ITEM(results.ptr(), i, array);
      arguments.add(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array)));
    }
    if (!prepared_.call->run(arguments.addresses())) return nb::none();
    for (std::size_t i = 0; i < dtypes_.size(); ++i) {
      PyObject* result = PyArray_Return(reinterpret_cast<PyArrayObject*>(PyTuple_GET_ITEM(results.ptr(), i)));
      PyTuple_SET_ITEM(results.ptr(), i, result);
      if (result == nullptr) throw nb::python_error();
    }
    return results;
  }

  [[nodiscard]] std::string explain() const { return prepared_.explain(); }

 private:
  detail::Prepared prepared_;
  std::string form_;
  const detail::Registry* registry_ = &detail::registry();
  std::uint64_t generation_;
  std::vector<nb::object> dtypes_;
};

nb::object form_of(const nb::tuple& values) {
  Arguments arguments;
  if (!arguments.read(values)) return nb::none();
  return nb::bytes(arguments.form().data(), arguments.form().size());
}

// `leaves` are those of `values` that are not static.
std::optional<Repeat> prepare(const Program& program, const nb::tuple& values, const nb::list& leaves,
                              const detail::DispatchContext& context) {
  Arguments arguments;
  if (!arguments.read(values) || arguments.addresses().size() != leaves.size()) return std::nullopt;
  std::vector<Array> arrays;
  for (const nb::handle leaf : leaves) arrays.push_back(to_array(leaf));
  const detail::UsingContext using_context(context);
  const std::uint64_t generation = detail::registry().generation();
  std::optional<detail::Prepared> prepared;
  {
    const Unlocked unlocked;
    prepared = detail::prepare(program, arrays);
  }
  return prepared ? std::optional(Repeat(*std::move(prepared), arguments.form(), generation)) : std::nullopt;
}

}  // namespace

void bind_repeats(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::class_<Repeat>(module, "Repeat").def("run", &Repeat::run).def("explain", &Repeat::explain);
  module.def("form_of", form_of);
  module.def("prepare", prepare);
  // Far quicker than `os.environ`, which keeps the C library's copy up to date.
  module.def("is_disabled_by_environment", [] { return detail::flag_from_environment("TRACEFUSE_DISABLE"); });
}

}  // namespace tracefuse::python
