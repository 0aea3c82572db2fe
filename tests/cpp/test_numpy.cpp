#include <algorithm>
#include <array>
#include <complex>

#include "catch.h"
#include "tracefuse/runtime/eigen.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

TEST_CASE("a write to an argument is made in the caller's memory, after its right side is read") {
  const Graph graph =
      trace([](T a) { assign(a, {Slice{1, {}}}, a[{Slice{1, {}}}] + a[{Slice{{}, -1}}]); }, "n * float64");
  for (const char* backend : {"cpu", "reference"}) {
    std::vector<double> values{1, 2, 3, 4};
    CHECK(compile(graph, {backend}).run(std::array{Array(values)}).empty());
    CHECK(values == std::vector<double>{1, 3, 5, 7});
    const std::vector<double> fixed{1, 2};
    CHECK_THROWS_WITH(compile(graph, {backend}).run(std::array{Array(fixed)}), says("read-only"));
  }
}

TEST_CASE("matmul and einsum give Eigen's product") {
  const Eigen::MatrixXd a = Eigen::MatrixXd::Random(70, 50);
  const Eigen::MatrixXd b = Eigen::MatrixXd::Random(50, 30);
  const auto both = [](T x, T y) { return std::pair(matmul(x, y), einsum("ij,jk->ki", {x, y})); };
  const auto results = compile(trace(both, "n * k * float64", "k * m * float64")).run(std::array{Array(a), Array(b)});
  CHECK(as_matrix<double>(results[0]).isApprox(a * b));
  CHECK(as_matrix<double>(results[1]).isApprox((a * b).transpose()));
}

TEST_CASE("data decide a loop and a branch, also after a trip through text") {
  const auto collatz_steps = [](T start) {
    const auto step = [](const State& state) {
      T n = state[0];
      return State{cond(
                       n % 2 == 0, [&] { return State{floor_divide(n, 2)}; }, [&] { return State{3 * n + 1}; })[0],
                   state[1] + 1};
    };
    return while_loop([](const State& state) { return state[0] != 1; }, step, {start, start * 0})[1];
  };
  const Graph graph = parse(trace(collatz_steps, "int64").str());
  for (const char* backend : {"cpu", "reference"})
    CHECK(compile(graph, {backend})(std::int64_t{27}).item<std::int64_t>() == 111);
}

TEST_CASE("complex numbers go in and come out") {
  using Complex = std::complex<double>;
  const std::vector<Complex> values{{1, 2}, {3, -4}};
  const Array result = compile(trace([](T z) { return z * conjugate(z) + Complex(0, 1); }, "n * complex128"))(values);
  CHECK(std::ranges::equal(result.values<Complex>(), std::array{Complex(5, 1), Complex(25, 1)}));
}
