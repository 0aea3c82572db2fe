#include <algorithm>

#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

namespace {

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

template <class Function, class... Inputs>
std::string dump(const char* stage, Function function, const Inputs&... inputs) {
  return compile(trace(function, inputs...)).dump(stage);
}

template <class Function, class... Inputs>
int pipelines(Function function, const Inputs&... inputs) {
  return occurrences(dump("loops", function, inputs...), "kernel pipeline");
}

TypeTracer stable_softmax(T x) {
  const TypeTracer e = exp(x - max(x, -1, {.keepdims = true, .mask_identity = false}));
  return e / sum(e, -1, {.keepdims = true});
}

}  // namespace

TEST_CASE("constants fold, equal nodes merge and dead ones go") {
  const Graph graph = parse(R"(tracefuse ir 1
input x: n * int32 = [%0]
  %0: n * int32 = input
  %1: n * int32 = constant [6]
  %2: n * int32 = multiply(%1, %1)
  %3: n * int32 = subtract(%0, %2)
  %4: n * int32 = subtract(%0, %2)
  %5: n * int32 = negative(%0)
  %6: n * int32 = add(%3, %4)
output y: n * int32 = [%6]
end)");
  const std::string placed = compile(graph).dump("placed");
  CHECK(occurrences(placed, "constant [36]") == 1);
  CHECK(occurrences(placed, "= multiply") == 0);
  CHECK(occurrences(placed, "= subtract") == 1);
  CHECK(occurrences(placed, "= negative") == 0);
}

TEST_CASE("simplification keeps every bit") {
  CHECK(occurrences(dump("placed", [](T x) { return sin(-(-(x * 1))); }, "n * float32"), " = ") == 4);
  CHECK(occurrences(dump("placed", [](T x) { return x + 0.0; }, "n * float32"), "= add") == 1);
  CHECK(occurrences(dump("placed", [](T x) { return x / 4; }, "n * float32"), "= divide") == 0);
  CHECK(occurrences(dump("placed", [](T x) { return x / 3; }, "n * float32"), "= divide") == 1);
}

TEST_CASE("only fast_math contracts") {
  const Graph graph = trace([](T x) { return x * x + 1; }, "n * float64");
  CHECK(occurrences(compile(graph).dump("llvm"), "contract") == 0);
  CHECK(occurrences(compile(graph, {.fast_math = true}).dump("llvm"), "fmul contract") > 0);
}

TEST_CASE("work that stays within rows is one pipeline") {
  CHECK(pipelines(stable_softmax, "n * m * float32") == 1);
  CHECK(pipelines(stable_softmax, "n * var * float32") == 1);
  CHECK(pipelines([](T x, T y) { return sum(exp(x)[y > 0]); }, "n * float32", "m * float32") == 1);
  const auto pairs = [](T x) {
    const auto members = unzip(combinations(x[x > 0], 2));
    return max(members[0] * members[1], 1)[num(x) > 2];
  };
  CHECK(pipelines(pairs, "n * var * float32") == 1);
}

TEST_CASE("a pipeline ends where a block needs other blocks") {
  CHECK(pipelines([](T x) { return x - max(x, 0); }, "n * m * float32") == 2);
  // The filters, the length that their results broadcast to, and the sum.
  CHECK(pipelines([](T x) { return x[x >= 0] + x[x < 0]; }, "n * float32") == 3);
  CHECK(pipelines([](T x) { return x[x >= 0] + (2 * x)[x >= 0]; }, "n * float32") == 1);
}

TEST_CASE("blocks are not cut along a short slice") {
  const auto outer = [](T x) { return sum(x[{Slice{0, 2}, new_axis}] * x, 1); };
  CHECK_THAT(compile(trace(outer, "n * float32")).explain(), says("pipeline 0: blocks of n\n"));
}

TEST_CASE("costly math is not repeated") {
  CHECK(occurrences(dump("loops", stable_softmax, "n * m * float32"), "= exp ") == 1);
  const Program outer =
      compile(trace([](T x, T y) { return x[{ellipsis, new_axis}] * sin(y); }, "n * float32", "m * float32"));
  CHECK_THAT(outer.explain(), says("sin (in memory)"));
}

TEST_CASE("intermediates stay out of main memory") {
  const std::string plan = compile(trace(stable_softmax, "n * m * float32")).explain();
  CHECK(occurrences(plan, "in memory") == 1);
  CHECK_THAT(plan, says("exp (in scratch)"));
}

TEST_CASE("code is vectorised and printable at every stage") {
  const Program program = compile(trace([](T x) { return sqrt(x); }, "n * float32"));
  CHECK_THAT(program.dump("loops"), says("varying float32 = sqrt"));
  CHECK_THAT(program.dump("llvm"), says(" x float> @llvm.sqrt"));
  CHECK_THAT(program.dump("asm"), says("sqrt"));
  CHECK_THROWS_WITH(program.dump("binary"), says("the stages are graph, passes, placed"));
}

TEST_CASE("a long chain compiles without deep recursion") {
  constexpr int steps = 3000;
  const auto chain = [](TypeTracer x) {
    for (int step = 0; step < steps; ++step) x = x + 1;
    return x;
  };
  CHECK(compile(trace(chain, "n * int32"))(std::vector{5}).item<int>() == 5 + steps);
}
