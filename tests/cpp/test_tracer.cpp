#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

namespace {

template <class Function, class... Inputs>
std::string type_of(Function function, const Inputs&... inputs) {
  return trace(function, inputs...).output_types().at(0).str();
}

constexpr const char* muons = "n * var * {pt: float32, charge: int32}";

}  // namespace

TEST_CASE("dense types are inferred with no data") {
  CHECK(type_of([](T x) { return x * 2.5; }, "n * float32") == "n * float32");
  CHECK(type_of([](T x) { return x * 2.5; }, "n * int16") == "n * float64");
  CHECK(type_of([](T x) { return clip(x, -5, 300); }, "n * uint8") == "n * uint8");
  CHECK(type_of([](T x, T y) { return x + y; }, "n * 1 * int8", "m * uint8") == "n * m * int16");
  CHECK(type_of([](T x) { return x[{Slice{1, -1}, new_axis, 0}]; }, "n * 3 * bool") == "max(n - 2, 0) * 1 * bool");
  CHECK(type_of([](T x) { return reshape(transpose(x), {-1}); }, "n * 3 * bool") == "(3 * n) * bool");
  CHECK(type_of([](T x) { return x[x > 0]; }, "n * m * float64") == "k * float64");
  CHECK(type_of([](T x) { return sum(x, {0, 2}, {.keepdims = true}); }, "a * b * c * uint8") == "1 * b * 1 * uint64");
}

TEST_CASE("ragged types are inferred with no data") {
  CHECK(type_of([](T m) { return max(m["pt"], 1); }, muons) == "n * ?float32");
  CHECK(type_of([](T m) { return mean(m["pt"], -1); }, muons) == "n * float64");
  CHECK(type_of([](T m) { return m["pt"] - max(m["pt"], 1); }, muons) == "n * option[var * float32]");
  CHECK(type_of([](T m) { return combinations(m["charge"], 2); }, muons) == "n * var * (int32, int32)");
  CHECK(type_of([](T m) { return m[num(m) > 1]["pt"]; }, muons) == "k * var * float32");
}

TEST_CASE("tracing compiles nothing, and finds the columns that matter") {
  const auto before = stats();
  const Graph graph = trace([](T m) { return std::pair(sum(m["pt"], 1), num(m)); }, Input("muons", muons));
  CHECK(graph.needed_columns() == std::vector<std::string>{"muons.pt"});
  CHECK(stats().at("traces") == before.at("traces") + 1);
  CHECK(stats().at("compiles") == before.at("compiles"));
}

TEST_CASE("a type error names the line, the op and the shapes") {
  const auto add = [](T x, T y) { return x + y; };
  const std::string line = std::to_string(__LINE__ - 1);
  CHECK_THROWS_WITH(trace(add, "n * 3 * float32", "n * 4 * float32"),
                    says("test_tracer.cpp:" + line +
                         ": add: cannot broadcast n * 3 * float32 with n * 4 * float32: axis 1 is 3 and 4"));
  CHECK_THROWS_AS(trace([](T x) { return sum(x, 2); }, "n * bool"), AxisError);
  CHECK_THROWS_AS(trace([](T x) { return x + 300; }, "n * uint8"), OverflowError);
  CHECK_THROWS_AS(trace([](T x) { return x & 1; }, "n * float32"), TypeError);
  CHECK_THROWS_WITH(trace([](T m) { return m["eta"]; }, muons), says("no field 'eta'; the fields are pt, charge"));
}

TEST_CASE("different symbols are a constraint, checked at each call") {
  const Program add = compile(trace([](T x, T y) { return x + y; }, "n * int32", "m * int32"));
  CHECK(add(std::vector{1, 2}, std::vector{3, 4}).values<int>()[1] == 6);
  CHECK_THROWS_WITH(add(std::vector{1, 2}, std::vector{3, 4, 5}), says("axis 0 is n and m"));
}

TEST_CASE("a value that the trace used is guarded") {
  const auto scale = [](T x, T factor) { return guarded_value(factor > 1).as<bool>() ? x * factor : x; };
  const Program program = compile(trace(scale, "n * float64", Input::like(2.0)));
  CHECK(program(std::vector{3.0}, 5.0).item<double>() == 15);
  CHECK_THROWS_AS(program(std::vector{3.0}, 0.5), GuardError);
  CHECK_THROWS_WITH(trace([](T x) { return guarded_value(sum(x)).as<bool>() ? x : -x; }, "n * int8"),
                    says("depends on array data"));
}

TEST_CASE("a tracer is of no use outside its trace") {
  std::vector<TypeTracer> kept;
  static_cast<void>(trace([&](T x) { return kept.emplace_back(x); }, "n * int8"));
  CHECK_THROWS_WITH(kept[0] + 1, says("outside the trace"));
}
