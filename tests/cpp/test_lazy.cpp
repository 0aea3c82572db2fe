#include <unistd.h>

#include <filesystem>

#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;

namespace {

using T = const TypeTracer&;
using Integers = std::vector<std::int64_t>;

/// The item at row i and column j is 100 i + j.
class Grid final : public BackendArray {
 public:
  explicit Grid(IndexingSupport support) : support_(support) {}

  [[nodiscard]] const Type& type() const override { return type_; }
  [[nodiscard]] IndexingSupport support() const override { return support_; }

  [[nodiscard]] Array read(const ReadRequest& request) const override {
    requests.push_back(request);
    const Integers rows = positions(request.axes[0]);
    const Integers columns = positions(request.axes[1]);
    Integers items;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        if (!request.is_vectorized || i == j) items.push_back((100 * rows[i]) + columns[j]);
      }
    }
    const Array flat(std::move(items));
    return request.is_vectorized ? flat : flat.reshape({std::ssize(rows), std::ssize(columns)});
  }

  mutable std::vector<ReadRequest> requests;

 private:
  static Integers positions(const AxisKey& key) {
    const auto* range = std::get_if<Range>(&key);
    if (range == nullptr) return std::get<Integers>(key);
    Integers all(range->count);
    for (std::int64_t i = 0; i < range->count; ++i) all[i] = range->start + (i * range->step);
    return all;
  }

  Type type_ = "50 * 20 * int64";
  IndexingSupport support_;
};

template <class Item = std::int64_t>
std::vector<Item> items_of(const Array& array) {
  const Array packed(detail::packed_copy(array.parts()[0]));
  return {packed.values<Item>().begin(), packed.values<Item>().end()};
}

}  // namespace

TEST_CASE("a key is split into the read that a source supports, and a remainder") {
  const auto read_by = [](IndexingSupport support) {
    const auto grid = std::make_shared<Grid>(support);
    const LazyArray points = LazyArray(grid)[{Array(Integers{40, 3, 4}), Array(Integers{7, -1, 0})}];
    CHECK(grid->requests.empty());
    CHECK(items_of(get_duck_array(points)) == Integers{4007, 319, 400});
    REQUIRE(grid->requests.size() == 1);
    return grid->requests[0].axes;
  };
  using Keys = std::vector<AxisKey>;
  CHECK(read_by(IndexingSupport::basic) == Keys{Range{3, 38}, Range{0, 20}});
  CHECK(read_by(IndexingSupport::outer_1vector) == Keys{Integers{3, 4, 40}, Range{0, 20}});
  CHECK(read_by(IndexingSupport::outer) == Keys{Integers{3, 4, 40}, Integers{0, 7, 19}});
  CHECK(read_by(IndexingSupport::vectorized) == Keys{Integers{40, 3, 4}, Integers{7, 19, 0}});
}

TEST_CASE("keys pass beneath a wrapper, and a cache reads once") {
  const auto grid = std::make_shared<Grid>(IndexingSupport::basic);
  const LazyArray unpacked = unpack(LazyArray(grid), {.scale = 0.5, .offset = 1});
  const LazyArray row = unpacked.transpose()[{Slice{5, 2, -1}, 3}].cached();
  CHECK(row.type() == Type("3 * float64"));
  CHECK(items_of<double>(get_duck_array(row)) == std::vector{153.5, 153.0, 152.5});
  CHECK(get_duck_array(row[1]).item<double>() == 153);
  REQUIRE(grid->requests.size() == 1);
  CHECK(grid->requests[0].axes == std::vector<AxisKey>{Range{3, 1}, Range{3, 3}});
  CHECK_THROWS_WITH(map_numbers(row, [](T x) { return x - sum(x); }), says("one number for each number"));
}

TEST_CASE("a program streams a lazy argument, and reads only the slice that it uses", "[threads]") {
  const auto grid = std::make_shared<Grid>(IndexingSupport::basic);
  const LazyArray lazy = LazyArray(grid).in_chunks_of(80);
  const Program program(trace([](T x, T scale) { return sum((x * scale)[{Slice{}, 7}]); }, Input::like(lazy), "int64"));
  CHECK(grid->requests.empty());
  CHECK(program(lazy, std::int64_t{2}).item<std::int64_t>() == std::int64_t{2} * ((100 * 49 * 25) + (7 * 50)));
  REQUIRE(grid->requests.size() == 5);
  CHECK(grid->requests[4].axes == std::vector<AxisKey>{Range{40, 10}, Range{7, 1}});
  CHECK_THAT(program.explain(), says("pass 1 streams along axis 0"));
}

TEST_CASE("fields of lazy records are picked with no read") {
  const Array table = Array::record(
      {{"a", Array(Integers{1, 2, 3})}, {"b", Array::lists(Array(Integers{0, 2, 2, 3}), Array(Integers{10, 20, 30}))}});
  const LazyArray both(concatenate_sources({as_source(table), as_source(table)}));
  const Array lists = get_duck_array(pick_field(both, "b")[Slice{2, 5}]);
  CHECK(items_of(lists.offsets()) == Integers{0, 1, 3, 3});
  CHECK(items_of(lists.content()) == Integers{30, 10, 20});
}

TEST_CASE("an .npy file is written and opened again") {
  const auto path = std::filesystem::temp_directory_path() / ("tracefuse-test-" + std::to_string(getpid()) + ".npy");
  CHECK_THROWS_AS(open_npy(path), std::filesystem::filesystem_error);
  save_npy(path, LazyArray(std::make_shared<Grid>(IndexingSupport::basic)).transpose().in_chunks_of(100));
  const LazyArray file = open_npy(path);
  CHECK(file.type() == Type("20 * 50 * int64"));
  CHECK(items_of(get_duck_array(file[{-1, Slice{47}}])) == Integers{4719, 4819, 4919});
  std::filesystem::remove(path);
}
