// What the language means is tested against Python, in test_expressions.py.

#include "catch.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;

TEST_CASE("a formula from a string names its arguments, and runs") {
  const Expression formula("d = a - b; d = d * np.sqrt(scale); sum(d * d) + pi * 0");
  CHECK(formula.arguments() == std::vector<std::string>{"a", "b", "scale"});
  const Program program =
      compile(formula.trace({{"scale", "python float64"}, {"a", "n * float64"}, {"b", "n * float64"}}));
  CHECK(program(4.0, std::vector{0.0, 3.0}, std::vector{4.0, 0.0}).item<double>() == 100);
}

TEST_CASE("a formula's errors keep their kinds, and take the name of its text") {
  const auto trace_with = [](const char* text) {
    return Expression(text, "cut.txt").trace({{"x", "n * 3 * float32"}});
  };
  CHECK_THROWS_AS(Expression("x +"), ValueError);
  CHECK_THROWS_AS(trace_with("sum(x, axis=2)"), AxisError);
  CHECK_THROWS_AS(trace_with("x[:, 3]"), IndexError);
  CHECK_THROWS_WITH(
      trace_with("y = x\nsum(y, None, True)"),
      "cut.txt:2:14: sum has too many arguments; it is sum(x, axis=None, *, keepdims=False, mask_identity=None, "
      "dtype=None, where=None)\n  sum(y, None, True)\n               ^^^^");
  CHECK_THROWS_WITH(Expression("x").trace({{"x", "int8"}, {"x", "bool"}}), "two arguments are named 'x'");
}
