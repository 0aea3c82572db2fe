// The ways by which a C++ program brings ragged data.

#include <algorithm>
#include <array>
#include <list>

#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

namespace {

template <class Number>
bool holds(const Array& array, std::initializer_list<Number> expected) {
  return std::ranges::equal(array.values<Number>(), expected);
}

template <class Function>
Array apply(Function function, const Array& array) {
  return compile(trace(function, Input::like(array)))(array);
}

/// Lays out arrays as the Arrow specification says, and counts their releases.
struct Producer {
  struct Field {
    ArrowSchema schema{};
    ArrowArray array{};
    std::vector<const void*> buffers;
    std::vector<ArrowSchema*> schemas;
    std::vector<ArrowArray*> arrays;
  };

  Field& make(const char* name, const char* format, std::int64_t length, std::vector<const void*> buffers,
              const std::vector<Field*>& children = {}) {
    Field& field = fields.emplace_back();
    field.buffers = std::move(buffers);
    for (Field* child : children) {
      field.schemas.push_back(&child->schema);
      field.arrays.push_back(&child->array);
    }
    const std::int64_t flags = field.buffers[0] != nullptr ? ARROW_FLAG_NULLABLE : 0;
    field.schema = {
        format, name, nullptr, flags, std::ssize(children), field.schemas.data(), nullptr, [](ArrowSchema*) {},
        nullptr};
    field.array = {length,
                   -1,
                   0,
                   std::ssize(field.buffers),
                   std::ssize(children),
                   field.buffers.data(),
                   field.arrays.data(),
                   nullptr,
                   [](ArrowArray* array) { ++*static_cast<int*>(array->private_data); },
                   &releases};
    return field;
  }

  std::list<Field> fields;
  int releases = 0;
};

}  // namespace

TEST_CASE("a builder makes lists, records and options") {
  ArrayBuilder events("{jets: var * ?{pt: float32, hits: 2 * int8}, run: int32}");
  events.begin_record().field("run").append(7).field("jets").begin_list();
  events.begin_record().append(40.5).begin_list().append(1).append(2).end_list().end_record().none();
  events.begin_record().append(10).begin_list().append(3).append(4).end_list().end_record().end_list().end_record();
  events.begin_record().begin_list().end_list().append(8).end_record();
  const Array built = events.finish();
  CHECK(built.type().str() == "2 * {jets: var * ?{pt: float32, hits: 2 * int8}, run: int32}");
  CHECK(holds(apply([](T x) { return sum(x["jets"]["pt"], 1); }, built), {50.5F, 0.F}));
  CHECK(
      holds<std::int64_t>(apply([](T x) { return sum(flatten(x["jets"]["hits"], 2), 1) * x["run"]; }, built), {70, 0}));
  CHECK(holds(apply([](T x) { return flatten(is_none(x["jets"], 1)); }, built), {false, true, false}));
  CHECK(events.finish().shape() == std::vector<std::int64_t>{0});
}

TEST_CASE("a builder refuses what does not suit its type, and goes on") {
  ArrayBuilder points("{x: 2 * uint8, y: bool}");
  CHECK_THROWS_WITH(points.append(1), says("append: the next item is {x: 2 * uint8"));
  CHECK_THROWS_WITH(points.end_list(), says("no list is open"));
  points.begin_record();
  CHECK_THROWS_WITH(points.field("z"), says("has no field z"));
  CHECK_THROWS_WITH(points.none(), says("none: the next item is 2 * uint8"));
  points.begin_list().append(255);
  for (const double bad : {256.0, -1.0, 0.5}) CHECK_THROWS_AS(points.append(bad), OverflowError);
  CHECK_THROWS_WITH(points.end_list(), says("is not full"));
  CHECK_THROWS_WITH(points.append(2).append(3), says("is full"));
  CHECK_THROWS_WITH(points.end_list().end_record(), says("the field y has no value"));
  CHECK_THROWS_WITH(points.field("x").begin_list(), says("that has no value yet"));
  CHECK_THROWS_WITH(points.finish(), says("is still open"));
  CHECK(holds<std::uint8_t>(points.field("y").append(true).end_record().finish().field("x"), {255, 2}));
  CHECK_THROWS_WITH(ArrayBuilder("n * float32"), says("the type of one item"));
}

TEST_CASE("Arrow data is viewed where it is, and released once") {
  const std::array<float, 7> pt{0, 1, 2, 3, 4, 5, 6};
  const std::array<std::int32_t, 5> offsets{0, 1, 3, 3, 6};
  const std::array<std::int16_t, 8> pairs{0, 0, 1, 2, 3, 4, 5, 6};
  const std::uint8_t pt_present = 0b1011111;
  const std::uint8_t flags = 0b1010;
  Producer producer;
  auto& items = producer.make("item", "f", 6, {&pt_present, pt.data()});
  items.array.offset = 1;
  auto& events = producer.make(
      "", "+s", 3, {nullptr},
      {&producer.make("pt", "+l", 4, {nullptr, offsets.data()}, {&items}),
       &producer.make("flag", "b", 4, {nullptr, &flags}),
       &producer.make("pair", "+w:2", 4, {nullptr}, {&producer.make("", "s", 8, {nullptr, pairs.data()})}),
       &producer.make("name", "u", 4, {nullptr, offsets.data(), "abcdef"})});
  events.array.offset = 1;
  {
    const Array array = from_arrow(events.schema, events.array);
    CHECK(array.type().str() == "3 * {pt: var * ?float32, flag: bool, pair: 2 * int16, name: string}");
    CHECK(array.parts()[2].data == &pt[1]);
    CHECK(holds(apply([](T x) { return sum(x["pt"], 1); }, array), {5.F, 0.F, 10.F}));
    CHECK(holds<std::int64_t>(apply([](T x) { return sum(x["pair"][x["flag"]], 1); }, array), {3, 11}));
    const Array names = apply([](T x) { return x["name"][x["flag"]]; }, array);
    CHECK(holds<std::int64_t>(Array(names.parts()[0]), {1, 3}));
    CHECK_THROWS_WITH(from_arrow(events.schema, events.array), says("has been released"));
    CHECK(producer.releases == 0);
  }
  CHECK(producer.releases == 1);
}

TEST_CASE("bad Arrow data is named, and stays the caller's") {
  const std::array<double, 2> values{1, 2};
  const std::array<std::int64_t, 4> offsets{0, 1, 5, 5};
  Producer producer;
  auto& thin = producer.make("event", "+s", 3, {nullptr}, {&producer.make("x", "g", 2, {nullptr, values.data()})});
  CHECK_THROWS_WITH(from_arrow(thin.schema, thin.array), says("'event' of format +s has a child that is too short"));
  CHECK(thin.array.release != nullptr);
  auto& lists =
      producer.make("", "+L", 3, {nullptr, offsets.data()}, {&producer.make("", "g", 2, {nullptr, values.data()})});
  CHECK_THROWS_WITH(apply([](T x) { return sum(x, 1); }, from_arrow(lists.schema, lists.array)),
                    says("argument arg0: offsets decrease or overrun at row 1"));
}

TEST_CASE("Arrow data that breaks the interface's rules is refused") {
  const std::array<double, 2> values{1, 2};
  const std::uint8_t first_only = 0b01;
  Producer producer;
  const auto numbers = [&]() -> auto& { return producer.make("x", "g", 2, {nullptr, values.data()}); };
  const auto read = [](auto& made) { return from_arrow(made.schema, made.array); };
  CHECK_THROWS_WITH(read(producer.make("x", "g", 2, {nullptr, nullptr})), says("field 'x' of format g lacks a buffer"));
  CHECK_THROWS_WITH(read(producer.make("", "g", -1, {nullptr})), says("has a negative or vast length or offset"));
  CHECK_THROWS_WITH(read(producer.make("", "+l", 0, {nullptr, nullptr})), says("has the wrong number of children"));
  CHECK_THROWS_WITH(read(producer.make("", "+w:", 1, {nullptr}, {&numbers()})), says("has no valid size"));
  CHECK_THROWS_WITH(read(producer.make("", "+w:65536", std::int64_t{1} << 48U, {nullptr}, {&numbers()})),
                    says("has a child that is too short"));
  auto& uncounted = producer.make("", "g", 2, {&first_only, values.data()});
  uncounted.schema.flags = 0;
  uncounted.array.null_count = -1;
  CHECK_THROWS_WITH(read(uncounted), says("holds nulls, but is not nullable"));
  uncounted.array.length = 1;
  CHECK(read(uncounted).type().str() == "1 * float64");
  auto* nested = &numbers();
  nested->array.offset = -1;
  CHECK_THROWS_WITH(read(producer.make("", "+s", 2, {nullptr}, {nested})), says("has a child with a negative or vast"));
  for (int depth = 0; depth < 300; ++depth) nested = &producer.make("", "+s", 2, {nullptr}, {nested});
  CHECK_THROWS_WITH(read(*nested), says("is nested too deeply"));
}

TEST_CASE("an analysis in C++ pairs, picks and fills a histogram") {
  const Array jets = Array::lists(std::vector{0, 3, 3, 5}, std::vector<double>{10, 40, 25, 60, 5});
  const auto analysis = [](T pt) {
    const TypeTracer leading = pad_none(pt[argsort(pt, -1, false)], 2, 1, true);
    const TypeTracer gap = drop_none(leading[{Slice{}, 0}] - leading[{Slice{}, 1}]);
    return histogram(to_numpy(gap), EqualBins{3, {{0, 60}}}).counts;
  };
  CHECK(holds<std::int64_t>(apply(analysis, jets), {1, 0, 1}));
}
