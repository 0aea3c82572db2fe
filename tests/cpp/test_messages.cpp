// The messages of errors that only C++ can cause, and that no other test reads.

#include <unistd.h>

#include <fstream>

#include "../../runtime/src/npy/bytes.h"
#include "catch.h"
#include "tracefuse/runtime/eigen.h"
#include "tracefuse/runtime/guard_pages.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;
using Numbers = std::vector<double>;
using Integers = std::vector<std::int64_t>;

namespace {

/// Says that it has one type, and gives an array whatever is asked.
class Pretender final : public BackendArray {
 public:
  Pretender(Type type, Array given) : type_(std::move(type)), given_(std::move(given)) {}
  [[nodiscard]] const Type& type() const override { return type_; }
  [[nodiscard]] Array read(const ReadRequest& /*request*/) const override { return given_; }

 private:
  Type type_;
  Array given_;
};

LazyArray pretending(const char* type, const Array& given = 0) {
  return LazyArray(std::make_shared<Pretender>(type, given));
}
Array lists() { return Array::lists(Integers{0, 2}, Numbers{1, 2}); }

}  // namespace

TEST_CASE("arrays say why they cannot be made or read") {
  const Array three = Numbers{1, 2, 3};
  const Array columns = Eigen::MatrixXd(2, 2);
  CHECK_THROWS_WITH(Array::lists(1, three), says("has no length"));
  CHECK_THROWS_WITH(Array::lists(three, three), says("offsets are one or more integers, not 3 * float64"));
  CHECK_THROWS_WITH(Array::record({}), says("a record array needs a field"));
  CHECK_THROWS_WITH(Array::record({{"a", three}, {"b", Numbers{1}}}), says("items and field"));
  CHECK_THROWS_WITH(Array::option(three, three), says("cannot say which items of 3 * float64 are present"));
  CHECK_THROWS_WITH(Array(Type("3 * var * int8"), {}), says("has 2 buffers, not 0"));
  CHECK_THROWS_WITH(Array(Type("0 * ?int8"), {Buffer{}, Buffer{.device = Device::cuda()}}),
                    says("the buffers of one array are on host and cuda:0"));
  CHECK_THROWS_WITH(three.content(), says("has neither lists nor an option"));
  CHECK_THROWS_WITH(Array(1).content(), says("has no length"));
  CHECK_THROWS_WITH(three.reshape({2, 2}), says("cannot reshape 3 items into (2, 2)"));
  CHECK_THROWS_WITH(columns.values<double>(), says("the array is not contiguous in native byte order"));
  CHECK_THROWS_WITH(detail::reshaped(columns.parts()[0], {4}),
                    says("only contiguous memory can be given another shape"));
  CHECK_THROWS_WITH(Buffer::allocate(DType::int8, {-1}), says("the shape (-1) has a negative size"));
  CHECK_THROWS_WITH(as_vector<double>(columns), says("as_vector needs one dimension, not 2 * 2 * float64"));
  CHECK_THROWS_WITH(as_matrix<double>(three), says("as_matrix needs two dimensions, not 3 * float64"));
  CHECK_THROWS_WITH(ArrayBuilder("var * int8").end_list(), says("end_list: no list is open"));
}

TEST_CASE("types say why they cannot be made or read") {
  CHECK_THROWS_WITH(Type::record({"a"}, {Type(), Type()}), says("a record names all its fields or none"));
  CHECK_THROWS_WITH(Type("n * var * int8").with_kind(Kind::numpy), says("cannot be of that kind"));
  CHECK_THROWS_WITH(Type("{a: int8}").dtype(), says("has no single dtype"));
}

TEST_CASE("a program says what is wrong with its arguments' buffers") {
  const Program program = compile(trace([](T x) { return x + 1; }, "n * var * float64"));
  const auto made_of = [](const Array& offsets, const Array& content) {
    return Array(Type("1 * var * float64"), {offsets.parts()[0], content.parts()[0]});
  };
  CHECK_THROWS_WITH(program(made_of(Integers{0}, Numbers{})), says("items, but a buffer holds only"));
  CHECK_THROWS_WITH(program(made_of(Numbers{0, 1}, Numbers{1})), says("its offsets are not integers"));
  CHECK_THROWS_WITH(program(made_of(Integers{0, 1}, Integers{1})),
                    says("a buffer does not have the dtype that its type says"));
  CHECK_THROWS_WITH(compile(trace([](T x) { return std::pair(x, x); }, "float64"))(1.0),
                    says("has 2 outputs; call `run` to get them all"));
  CHECK_THROWS_WITH(compile(trace([](T x) { return zeros(x, {x.shape()[0] - 5}); }, "n * float64"))(Numbers{1}),
                    says("negative"));
}

TEST_CASE("tracing says what is wrong with a call") {
  Trace recording({"n * float64", "n * var * float64"});
  const TypeTracer x = recording.inputs()[0];
  const TypeTracer ragged = recording.inputs()[1];
  const TypeTracer stranger = Trace({"n * float64"}).inputs()[0];
  const auto giving = [](const State& values) { return [values] { return values; }; };
  CHECK_THROWS_WITH(cond(any(x), giving({x}), giving({stranger})), says("a value is a tracer of another trace"));
  CHECK_THROWS_WITH(cond(any(x), giving({x}), giving({x, x})), says("have 1 and 2 values"));
  CHECK_THROWS_WITH(pad(x, {}), says("needs widths for each of the 1 axes"));
  CHECK_THROWS_WITH(sum(ragged, {0, 1}), says("an Awkward array is reduced along one axis, or all"));
  CHECK_THROWS_WITH(sum(x, 0, {.weight = x}), says("takes no weight or initial value here"));
  CHECK_THROWS_WITH(sum(ragged, 1, {.where = x}), says("takes no mask for an Awkward array"));
  CHECK_THROWS_WITH(transpose(ragged), says("is compiled for NumPy arrays only, and this is the Awkward array"));
  const CustomOp pair("pair of results",
                      [](const std::vector<Type>& types, std::string_view) { return std::vector{types[0], types[0]}; });
  CHECK_THROWS_WITH(pair({x}), says("has 2 results; call `record` to get them all"));
  CHECK_THROWS_WITH(pair.implement("cpu", {}), says("for cpu has nothing to run"));
  static_cast<void>(recording.finish({}));
  CHECK_THROWS_WITH(recording.finish({}), says("this trace is already finished"));
  CHECK_THROWS_WITH(recording.add_input("int8"), says("this trace is already finished"));
}

TEST_CASE("lazy arrays say what is wrong with a source or a wrapper") {
  const LazyArray dense(as_source(Numbers{1, 2}));
  const LazyArray ragged(as_source(lists()));
  const auto twice = [](T x) { return x * 2; };
  CHECK_THROWS_WITH(LazyArray(nullptr), says("a lazy array needs a source"));
  CHECK_THROWS_WITH(pretending("n * int8"), says("a source of n * int8 lacks its sizes"));
  CHECK_THROWS_WITH(pretending("{a: int8}"), says("lacks a length"));
  CHECK_THROWS_WITH(get_duck_array(pretending("1 * int8", Array(Type("1 * int8"), {Buffer{}}))),
                    says("a source left out a buffer"));
  CHECK_THROWS_WITH(concatenate_sources({}), says("there are no sources to concatenate"));
  CHECK_THROWS_WITH(concatenate_sources({as_source(Numbers{1}), as_source(Integers{1})}),
                    says("cannot concatenate sources of"));
  CHECK_THROWS_WITH(dense[Slice{Size::symbol("n")}], says("a lazy array is sliced by numbers, not by n"));
  CHECK_THROWS_WITH((dense[Slice{0, 1, 0}]), says("the step of a slice cannot be zero"));
  CHECK_THROWS_WITH(map_numbers(ragged, twice), says("only a dense lazy array maps its numbers"));
  CHECK_THROWS_WITH(map_numbers(dense, trace(twice, "n * int8")), says("takes one argument, of n * float64"));
  CHECK_THROWS_WITH(pick_field(dense, "x"), says("2 * float64 has no fields"));
  CHECK_THROWS_WITH(unpack(dense, {.unpacked = DType::int8}), says("numbers unpack to floats, not to int8"));
}

TEST_CASE("the registry says what is wrong with a back end") {
  CHECK_THROWS_WITH(register_nplike(std::shared_ptr<const Nplike>()),
                    says("register_nplike needs an nplike, not null"));
  CHECK_THROWS_WITH(register_nplike({.name = "idle", .primary_types = {"numpy:ndarray"}}, {{"sqrt", {}}}),
                    says("its version of sqrt has nothing to run"));
  CHECK_THROWS_WITH(BackendScope({}).decisions(), says("this scope keeps no decisions; make it with trace on"));
}

TEST_CASE("a target that this build lacks is named") {
  const Graph graph = trace([](T x) { return -x; }, "n * int8");
  CHECK_THROWS_WITH(compile(graph, {}, {.processor = "v9", .triple = "sparc-linux-gnu"}),
                    says("generates no code for sparc-linux-gnu"));
}

TEST_CASE("a file that shrinks while it is read says so") {
  const auto path = std::filesystem::temp_directory_path() / ("tracefuse-shrinks-" + std::to_string(getpid()));
  std::ofstream(path) << "1234";
  const auto bytes = detail::file_bytes(path);
  const auto reader = bytes->open();
  std::filesystem::resize_file(path, 2);
  CHECK_THROWS_WITH(reader->read(std::string(4, ' ').data(), 0, 4), says("it ends early"));
  std::filesystem::remove(path);
}

TEST_CASE("a block whose intermediates find no memory says so") {
  const Program program = compile(trace([](T x) { return sum(sort(x * 2), 1); }, "n * var * float64"));
  const Array many = Array::lists(Integers{0, 1000}, Numbers(1000));
  detail::set_guard_pages(detail::GuardPages::after, 8000);
  CHECK_THROWS_WITH(program(many), says("not enough memory for the intermediate results of one block of rows"));
  detail::set_guard_pages(detail::GuardPages::none);
  CHECK(program(many).values<double>()[0] == 0);
}
