#include <algorithm>
#include <array>

#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;

namespace {

constexpr const char* doubling = R"(tracefuse ir 1
input x: n * float32 = [%0]
  %0: n * float32 = input
  %1: n * float32 = add(%0, %0)  @ add "script.py":3
output y: n * float32 = [%1]
end
)";

std::string changed(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("types print as they were written") {
  for (const char* text :
       {"float32", "n * 3 * uint8", "n * var * {pt: float32, charge: int32}", "n * ?float64",
        "n * option[var * ?int64]", "n * var * (bool, int16)", "n * Point[x: float32, \"a b\": string]",
        "(m + n) * max(n - 2, 0) * float64", "((n + 1) // 2) * (2 * m * n) * int8", "n * (int64)", "0 * {}"}) {
    CHECK(Type(text).str() == text);
  }
}

TEST_CASE("a type follows Awkward's rules if it is marked or not rectangular") {
  CHECK(Type("n * 3 * float32").kind() == Kind::numpy);
  CHECK(Type("n * ?float32").kind() == Kind::awkward);
  CHECK(Type("awkward n * float32").kind() == Kind::awkward);
  CHECK(Type("awkward n * float32").declaration() == "awkward n * float32");
  CHECK(Type("python int64").kind() == Kind::python);
}

TEST_CASE("a mistake in a type is reported with its column") {
  CHECK_THROWS_WITH(Type("n * flot32"), says("column 5: 'flot32' is not a dtype"));
  CHECK_THROWS_WITH(Type("n * {x: int8, x: int8}"), says("two fields named \"x\""));
  CHECK_THROWS_WITH(Type("n * var"), says("expected '*'"));
  CHECK_THROWS_WITH(Type("99999999999999999999 * bool"), says("at most 64 bits"));
  CHECK_THROWS_WITH(Type(std::string(5000, '?') + "bool"), says("nested more than"));
}

TEST_CASE("equal sizes have one form") {
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  CHECK((n + m) * (n - m) == n * n - m * m);
  CHECK(Size::floor_divide(n * m + n, m + 1) == n);
  CHECK(Size::max(Size::max(n - 2, 0) - 2, 0) == Size::max(n - 4, 0));
  CHECK(Size::min(n, n + 1) == n);
  CHECK(Size::floor_divide(n - 5, 2).evaluate({{"n", 2}}) == -2);
  CHECK_THROWS_AS((n * n).evaluate({{"n", std::int64_t{1} << 40U}}), MemoryError);
}

TEST_CASE("hand-written text parses, prints back and runs") {
  const Graph graph = parse(doubling);
  CHECK(graph.str() == doubling);
  CHECK(std::ranges::equal(compile(graph)(std::vector{1.5F, -2.0F}).values<float>(), std::array{3.0F, -4.0F}));
}

TEST_CASE("the parser and the verifier name what is wrong") {
  CHECK_THROWS_WITH(parse(""), says("expected 'tracefuse ir'"));
  CHECK_THROWS_WITH(parse(changed(doubling, "ir 1", "ir 9")), says("version 9"));
  CHECK_THROWS_WITH(parse(changed(doubling, "end", "")), says("stops before 'end'"));
  CHECK_THROWS_WITH(parse(changed(doubling, "add(", "plus(")), says("line 4") && says("no op 'plus'"));
  CHECK_THROWS_WITH(parse(changed(doubling, "(%0, %0)", "(%0, %1)")), says("not defined before its use"));
  CHECK_THROWS_WITH(parse(changed(doubling, "(%0, %0)", "(%0)")), says("takes 2 operands"));
  CHECK_THROWS_WITH(parse(changed(doubling, "add(", "left_shift(")), says("does not take float32"));
  CHECK_THROWS_WITH(parse(changed(doubling, "%1: n * float32", "%1: n * float64")), says("the type is n * float32"));
  CHECK_THROWS_WITH(parse(changed(doubling, "y: n * float32", "y: 3 * float32")), says("y needs 3 * float32"));
  CHECK_THROWS_WITH(parse(changed(doubling, "[%1]", "[%7]")), says("not defined"));
  CHECK_THROWS_WITH(parse(changed(doubling, "output", "%2: m * bool = constant [true]\noutput")),
                    says("size m before"));
  CHECK_THROWS_WITH(parse(changed(doubling, "output", "%2: bool = input\noutput")), says("belongs to no input"));
}

TEST_CASE("a slice in parsed text cannot leave its array") {
  const std::string text = changed(doubling, "add(%0, %0)", "slice(%0) starts=[1] steps=[1]");
  for (const char* backend : {"cpu", "reference"}) {
    CHECK_THROWS_AS(compile(parse(text), {backend})(std::vector{1.0F, 2.0F}), IndexError);
  }
}

TEST_CASE("users' names stay text") {
  const std::string name = "a\"]\n%9 = \\ end";
  const Graph graph = trace([&](const TypeTracer& x) { return zip({x}, {.fields = {name}}); }, Input(name, "n * int8"));
  CHECK(parse(graph.str()).output_types()[0].content().fields() == std::vector{name});
  CHECK(parse(graph.str()).needed_columns() == std::vector{name});
}
