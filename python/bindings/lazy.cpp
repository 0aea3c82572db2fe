// Lazy arrays, sources that Python reads, and the parts of a stream.

#include "tracefuse/lazy.h"

#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <numeric>

#include "bindings.h"
#include "tracefuse/runtime/npy.h"
#include "tracefuse/runtime/preferences.h"
#include "tracefuse/stream.h"

namespace tracefuse::python {
namespace {

using detail::Stream;
using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

nb::slice to_slice(const Range& range) {
  return {nb::int_(range.start), nb::int_(range.last() + 1), range.step == 1 ? nb::none() : nb::cast(range.step)};
}

class PythonSource final : public BackendArray {
 public:
  PythonSource(nb::object read, Type type, IndexingSupport support, std::vector<Integers> piece_ends,
               std::vector<double> part_bytes, bool reads_pieces_at_once)
      : read_(read.release()),
        type_(std::move(type)),
        support_(support),
        piece_ends_(std::move(piece_ends)),
        part_bytes_(std::move(part_bytes)),
        policy_{reads_pieces_at_once ? ReadPolicy::Overlap::of_whole_pieces : ReadPolicy::Overlap::none} {}

  ~PythonSource() override {
    if (!nb::is_alive()) return;
    const Locked lock;
    read_.dec_ref();
  }

  [[nodiscard]] const Type& type() const override { return type_; }
  [[nodiscard]] IndexingSupport support() const override { return support_; }
  [[nodiscard]] ReadPolicy policy() const override { return policy_; }
  [[nodiscard]] Integers piece_ends(std::size_t axis) const override {
    return axis < piece_ends_.size() ? piece_ends_[axis] : Integers();
  }

  [[nodiscard]] double bytes_per_row(const std::vector<bool>& parts) const override {
    if (part_bytes_.size() != parts.size()) return BackendArray::bytes_per_row(parts);
    return std::inner_product(parts.begin(), parts.end(), part_bytes_.begin(), 0.0);
  }

  [[nodiscard]] Array read(const ReadRequest& request) const override {
    const Locked lock;
    nb::list keys;
    for (const AxisKey& key : request.axes) {
      const auto* range = std::get_if<Range>(&key);
      keys.append(range != nullptr ? to_slice(*range) : from_array(Array(Integers(std::get<Integers>(key)))));
    }
    return to_array(call_python(read_, nb::tuple(keys), request.is_vectorized, request.parts));
  }

 private:
  nb::handle read_;
  Type type_;
  IndexingSupport support_;
  std::vector<Integers> piece_ends_;
  std::vector<double> part_bytes_;
  ReadPolicy policy_;
};

struct SourceHandle {
  Source source;
};

LazyKey to_key(nb::handle object) {
  if (object.is_none()) return new_axis;
  if (object.is(nb::ellipsis())) return ellipsis;
  if (nb::isinstance<Slice>(object)) return nb::cast<Slice>(object);
  if (PyLong_CheckExact(object.ptr())) return nb::cast<std::int64_t>(object);
  return to_array(object);
}

template <class Work>
auto unlocked_in(const detail::DispatchContext& context, const Work& work) {
  const Unlocked unlocked;
  const detail::UsingContext using_context(context);
  return work();
}

Stream::Values to_values(const nb::dict& objects) {
  Stream::Values values;
  for (const auto [slot, object] : objects) values.emplace(nb::cast<std::size_t>(slot), to_array(object));
  return values;
}

// Runs a part of a stream with no lock held.
template <class Work>
nb::dict values_of(const Work& work) {
  nb::dict objects;
  for (const auto& [slot, array] : unlocked_in(detail::DispatchContext::of_environment(), work))
    objects[nb::int_(slot)] = from_array(array);
  return objects;
}

nb::list from_regions(const std::vector<detail::ReadRegion>& regions) {
  nb::list objects;
  for (const detail::ReadRegion& region : regions) {
    nb::list box;
    for (const Range& range : region.box) box.append(to_slice(range));
    objects.append(nb::make_tuple(region.argument, nb::tuple(box), region.parts));
  }
  return objects;
}

void bind_sources(nb::module_& module) {
  const nb::call_guard<Unlocked> unlocked;
  const nb::class_<SourceHandle> source(module, "Source");
  module.def("python_source", [](nb::object read, const Type& type, int support, std::vector<Integers> piece_ends,
                                 std::vector<double> part_bytes, bool reads_pieces_at_once) {
    return SourceHandle{std::make_shared<PythonSource>(std::move(read), type, static_cast<IndexingSupport>(support),
                                                       std::move(piece_ends), std::move(part_bytes),
                                                       reads_pieces_at_once)};
  });
  module.def("concatenate_sources", [](const std::vector<SourceHandle>& handles) {
    std::vector<Source> sources(handles.size());
    std::ranges::transform(handles, sources.begin(), &SourceHandle::source);
    return SourceHandle{concatenate_sources(std::move(sources))};
  });
  using Path = std::filesystem::path;
  using Member = std::optional<std::string>;
  module.def(
      "npy_source",
      [](const Path& path, const Member& member, const Names& field) {
        return SourceHandle{detail::npy_source(path, {member, field})};
      },
      nb::arg(), nb::arg().none(), nb::arg(), unlocked);
  module.def(
      "structured_npy_header",
      [](const Path& path, const Member& member) { return detail::structured_npy_header(path, {member}); }, nb::arg(),
      nb::arg().none(), unlocked);
  module.def("npz_members", npz_members, unlocked);
  module.def("save_npy", [](const Path& path, nb::handle object) {
    const LazyArray array =
        nb::isinstance<LazyArray>(object) ? nb::cast<LazyArray>(object) : LazyArray(as_source(to_array(object)));
    const Unlocked released;
    save_npy(path, array);
  });
}

void bind_arrays(nb::module_& module) {
  nb::class_<LazyArray>(module, "LazyArray")
      .def("__init__", [](LazyArray* self, const SourceHandle& handle) { new (self) LazyArray(handle.source); })
      .def_prop_ro("type", &LazyArray::type, nb::rv_policy::copy)
      .def("index",
           [](const LazyArray& self, const nb::list& items, int indexing) {
             std::vector<LazyKey> keys;
             for (const nb::handle item : items) keys.push_back(to_key(item));
             return self.index(keys, static_cast<Indexing>(indexing));
           })
      .def("transpose", &LazyArray::transpose, nb::arg().none())
      .def("cached", &LazyArray::cached)
      .def("on", &LazyArray::on)
      .def("in_chunks_of", &LazyArray::in_chunks_of)
      .def("map_numbers", nb::overload_cast<const LazyArray&, const Graph&>(map_numbers))
      .def("pick_field", pick_field)
      .def("pick_fields", pick_fields)
      .def(
          "unpack",
          [](const LazyArray& self, std::optional<double> scale, std::optional<double> offset, const nb::list& missing,
             DType unpacked) {
            Packing packing{scale, offset, {}, unpacked};
            for (const nb::handle each : missing) packing.missing.push_back(to_scalar(each));
            return unpack(self, packing);
          },
          nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg())
      .def("read", [](const LazyArray& self, const detail::DispatchContext& context) {
        return from_array(unlocked_in(context, [&] { return get_duck_array(self); }));
      });
}

void bind_streams(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def_static("open",
                  [](const Program& program, const nb::list& objects, bool raises,
                     const std::vector<std::size_t>& partitioned) {
                    const std::vector<Argument> arguments = to_arguments(objects);
                    const Unlocked unlocked;
                    return Stream::open(program, arguments, raises, partitioned);
                  })
      .def_prop_ro("obstacles", &Stream::obstacles)
      .def_prop_ro("result_types", &Stream::result_types)
      .def_prop_ro("passes", &Stream::passes)
      .def("row_results",
           [](const Stream& self, std::size_t pass) {
             nb::list results;
             for (const auto& each : self.row_results(pass))
               results.append(nb::make_tuple(each.position, each.slot, each.axis, each.scale));
             return results;
           })
      .def("partition_ends", &Stream::partition_ends)
      .def("regions_of_start", [](const Stream& self) { return from_regions(self.regions_of_start()); })
      .def("regions_of_rows", [](const Stream& self, std::size_t pass, std::int64_t first,
                                 std::int64_t end) { return from_regions(self.regions_of_rows(pass, first, end)); })
      .def("start", [](const Stream& self) { return values_of([&] { return self.start(); }); })
      .def("run_rows",
           [](const Stream& self, std::size_t pass, const nb::dict& known, std::int64_t first, std::int64_t end) {
             return values_of([&, values = to_values(known)] { return self.run_rows(pass, values, first, end); });
           })
      .def("merge",
           [](const Stream& self, std::size_t pass, const std::vector<nb::dict>& partials) {
             std::vector<Stream::Values> values(partials.size());
             std::ranges::transform(partials, values.begin(), to_values);
             return values_of([&] { return self.merge(pass, values); });
           })
      .def("conclude",
           [](const Stream& self, std::size_t pass, const nb::dict& known, const nb::dict& merged) {
             return values_of([&, before = to_values(known), added = to_values(merged)] {
               return self.conclude(pass, before, added);
             });
           })
      .def("finish", [](const Stream& self, const nb::dict& known) {
        return values_of([&, values = to_values(known)] {
          Stream::Values results;
          std::size_t position = 0;
          for (const auto& result : self.finish(values)) {
            if (result) results.emplace(position, *result);
            ++position;
          }
          return results;
        });
      });
}

}  // namespace

std::vector<Argument> to_arguments(const nb::list& objects) {
  std::vector<Argument> arguments;
  for (const nb::handle object : objects) {
    if (nb::isinstance<LazyArray>(object)) arguments.emplace_back(nb::cast<LazyArray>(object));
    else arguments.emplace_back(to_array(object));
  }
  return arguments;
}

void bind_lazy(nb::module_& module) {
  bind_sources(module);
  bind_arrays(module);
  bind_streams(module);
}

}  // namespace tracefuse::python
