#include <Eigen/Core>
#include <atomic>
#include <cmath>
#include <deque>
#include <list>
#include <thread>

#include "catch.h"
#include "tracefuse/runtime/compiling_nplike.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

namespace shapes {
struct Grid {};
struct Tiled : Grid {};
struct Tagged {};
struct Sparse : Tagged, Tiled {};
}  // namespace shapes

namespace {

/// Takes only cube roots of float64.
class CubeRoots final : public detail::CompilingNplike {
 public:
  CubeRoots() : CompilingNplike({.name = "cube-roots", .primary_types = {"numpy:ndarray"}, .is_opt_in = true}) {}

  [[nodiscard]] Refusal refusal(const detail::Module& module, detail::NodeId node) const override {
    if (module[node].op == detail::Op::cbrt && module.type(node).dtype == DType::float64) return std::nullopt;
    return WillNotHandle{"only cube roots"};
  }

  [[nodiscard]] std::unique_ptr<detail::Executable> compile(const detail::Region& region) const override {
    return detail::make_reference_nplike()->compile(region);
  }
};

std::span<double> numbers(const Buffer& buffer) {
  return {static_cast<double*>(buffer.data), static_cast<std::size_t>(buffer.count())};
}

std::vector<double> values(const Array& array) {
  const auto all = array.values<double>();
  return {all.begin(), all.end()};
}

/// Square roots of more than two items.
Implementation long_roots() {
  return {[](OpCall& call) -> Refusal {
    if (call.operands[0].count() <= 2) return WillNotHandle{"too short"};
    std::ranges::transform(numbers(call.operands[0]), numbers(call.results[0]).begin(),
                           [](double x) { return std::sqrt(x); });
    return std::nullopt;
  }};
}

std::vector<Type> like_first(const std::vector<Type>& operands, std::string_view /*parameters*/) {
  return {operands[0]};
}

Refusal reverse(OpCall& call) {
  std::ranges::reverse_copy(numbers(call.operands[0]), numbers(call.results[0]).begin());
  return std::nullopt;
}

}  // namespace

TEST_CASE("nplike_of takes raw arrays only") {
  Eigen::MatrixXd matrix(2, 2);
  CHECK(nplike_of(std::vector<float>()).name() == "cpu");
  CHECK(nplike_of(matrix).name() == "cpu");
  CHECK(nplike_of(matrix.row(0)).name() == "cpu");
  CHECK(nplike_of(Buffer{.device = Device::cuda()}).name() == "cuda");
  CHECK(nplike_of(Trace({"n * bool"}).inputs()[0]).name() == "typetracer");
  CHECK_THROWS_WITH(nplike_of(matrix + matrix), says("no nplike takes arrays of type c++:Eigen::CwiseBinaryOp"));
  CHECK_THROWS_WITH(nplike_of(42), says("no nplike takes arrays of type c++:int"));
  CHECK_THROWS_WITH(nplike_of(Array(std::vector{1.0})), says("use backend_of"));
}

TEST_CASE("a later registration changes what nplike_of has cached") {
  CHECK_THROWS_AS(nplike_of(shapes::Sparse()), TypeError);
  const Nplike& wide = register_nplike({.name = "grids", .primary_types = {"~c++:shapes::Grid"}});
  CHECK(&nplike_of(shapes::Sparse()) == &wide);
  CHECK(&nplike_of(shapes::Tiled()) == &wide);
  const Nplike& exact = register_nplike({.name = "tiles", .primary_types = {"c++:shapes::Tiled"}});
  CHECK(&nplike_of(shapes::Tiled()) == &exact);
  CHECK(&nplike_of(shapes::Sparse()) == &wide);
  CHECK_THROWS_WITH(register_nplike({.name = "tiles", .primary_types = {"a:b"}}), says("already registered"));
  CHECK_THROWS_WITH(register_nplike({.name = "odd", .primary_types = {"std::deque"}}), says("c++:name"));
}

TEST_CASE("backend_of looks into containers, and ignores what has no backend") {
  const Array lists = Array::lists(std::vector<std::int64_t>{0, 1}, std::vector{1.0});
  const Buffer on_gpu{.device = Device::cuda()};
  CHECK(backend_of(2.5, std::tuple(std::string("text"), std::vector{lists})).nplike.name() == "cpu");
  CHECK(backend_of(on_gpu, 1).index_nplike.name() == "cuda");
  CHECK(backend_of(lists, on_gpu, Trace({"n * bool"}).inputs()).nplike.name() == "typetracer");
  CHECK_THROWS_WITH(backend_of(lists, on_gpu), says("belong to cpu (numpy:ndarray) and cuda"));
  CHECK_THROWS_WITH(backend_of(1, std::list{1}), says("none of the arguments is an array"));

  register_nplike({.name = "deques",
                   .primary_types = {"c++:std::deque"},
                   .secondary_types = {"c++:std::vector"},
                   .index_nplike = "cpu"});
  const Backend backend = backend_of(std::vector{1}, std::deque{1});
  CHECK(backend.nplike.name() == "deques");
  CHECK(backend.index_nplike.name() == "cpu");
}

TEST_CASE("a back end that compiles gets its nodes") {
  register_nplike(std::make_shared<CubeRoots>());
  const Graph graph = trace([](T x) { return sum(cbrt(x[x > 0] * 8) + 1); }, "n * float64");
  const BackendScope scope({.prioritize = {"cube-roots"}});
  const Program program = compile(graph);
  CHECK(std::abs(program(std::vector{1.0, -5.0, 8.0}).item<double>() - 8) < 1e-14);
  CHECK_THAT(program.explain(), says("cbrt on cube-roots, as it is prioritized\n") &&
                                    says("add on cpu (cube-roots declined: only cube roots"));
  CHECK_THAT(compile(graph, {"cpu"}).explain(), says("cbrt on cpu, as the program is pinned to it\n"));
  CHECK_THROWS_WITH(compile(graph, {"cube-roots"}), says("cube-roots declined: only cube roots"));
}

TEST_CASE("a pinned backend that cannot run says why") {
  const Graph graph = trace([](T x) { return -x; }, "n * int8");
  CHECK_THROWS_WITH(compile(graph, {"typetracer"}), says("no data"));
  CHECK_THROWS_WITH(compile(graph, {"torch"}), says("it does not offer negative"));
  CHECK_THROWS_WITH(compile(graph, {"tpu"}), says("there is no backend 'tpu'"));
  CHECK_THROWS_WITH(compile(graph, {"cpu:1"}), says("cpu uses no GPU"));
}

TEST_CASE("an op that is declined at call time falls back, unless a scope forbids it") {
  register_nplike({.name = "roots", .primary_types = {"numpy:ndarray"}, .is_opt_in = true}, {{"sqrt", long_roots()}});
  const Program program = compile(trace([](T x) { return sqrt(x * 4) + 1; }, "n * float64"));
  const BackendScope outer({.prioritize = {"roots"}}, true);
  CHECK(values(program(std::vector{1.0, 4.0, 9.0})) == std::vector{3.0, 5.0, 7.0});
  CHECK(values(program(std::vector{1.0})) == std::vector{3.0});
  {
    const BackendScope strict({.fallback = false});
    CHECK_THROWS_WITH(program(std::vector{1.0}), says("roots declined: too short; cpu skipped: fallback is forbidden"));
    std::thread([&] { static_cast<void>(program(std::vector{1.0})); }).join();
  }
  const std::vector<Decision> decisions = outer.decisions();
  REQUIRE(decisions.size() == 3);
  CHECK_THAT(decisions[0].str(), says("sqrt: roots chosen; cpu not asked; cuda skipped: it would compute on cuda:0"));
  CHECK_THAT(decisions[1].str(), says("roots declined: too short; cpu chosen"));
  CHECK_THROWS_WITH(BackendScope({.block = {"tpu"}}), says("there is no backend 'tpu'"));
}

TEST_CASE("a custom op runs between two fused loops, also from IR text") {
  const CustomOp reversed("reversed", like_first, {reverse});
  const Graph graph = trace([&](T x) { return reversed({x * 2 + 1}) * 10 - 1; }, "n * float64");
  CHECK_THAT(graph.str(), says(R"(call "reversed"(%)") && says("-> [n * float64]"));
  for (const char* backend : {"cpu", "reference"})
    CHECK(values(compile(parse(graph.str()), {backend})(std::vector{1.0, 2.0})) == std::vector{49.0, 29.0});

  const Program program = compile(graph);
  const std::int64_t before = stats()["kernel_launches"];
  static_cast<void>(program(std::vector{1.0, 2.0}));
  CHECK(stats()["kernel_launches"] == before + 2);
  CHECK_THROWS_WITH(compile(graph, {"cuda"}), says("it does not offer reversed"));
}

TEST_CASE("a custom op has parameters and several results, which it may make itself") {
  const auto rule = [](const std::vector<Type>& operands, std::string_view parameters) {
    return std::vector{Type::dense({std::ssize(parameters)}, DType::float64), operands[0]};
  };
  const CustomOp op("lengths", rule, {[](OpCall& call) {
                      call.results = {Array(std::vector<double>(call.parameters.size(), 7)).parts()[0],
                                      call.operands[0]};
                      return Refusal();
                    }});
  const std::vector x{1.0, 2.0};
  const std::vector<Array> results =
      compile(trace([&](T y) { return op.record({y}, "a\"c"); }, "n * float64")).run({{x}});
  CHECK(values(results[0]) == std::vector{7.0, 7.0, 7.0});
  CHECK(values(results[1]) == x);
  CHECK(results[1].parts()[0].data != x.data());
  CHECK_THROWS_WITH(trace([&](T y) { return op({y}); }, "n * float64"), says("has 2 results"));
}

TEST_CASE("a custom op that breaks its type rule is refused") {
  const CustomOp op("liar", like_first, {[](OpCall& call) {
                      call.results = Array(std::vector{1.0}).parts();
                      return Refusal();
                    }});
  CHECK_THROWS_WITH(compile(trace([&](T x) { return op({x}); }, "n * float64"))(std::vector{1.0, 2.0}),
                    says("result 0 from cpu is 1 * float64, but the type rule says 2 * float64"));
  const CustomOp vague("vague", [](const auto&, auto) { return std::vector<Type>{"q * float64"}; });
  CHECK_THROWS_WITH(trace([&](T x) { return vague({x}); }, "n * float64"), says("gives the size q"));
  CHECK_THROWS_WITH(CustomOp("matmul", like_first), says("built-in"));
}

TEST_CASE("programs run while other threads register", "[threads]") {
  const CustomOp reversed("reversed-in-threads", like_first, {reverse});
  const Program program = compile(trace([&](T x) { return reversed({sqrt(x)}); }, "n * float64"));
  std::atomic<bool> is_done = false;
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int number = 0; number < 3; ++number) {
    threads.emplace_back([&] {
      do {
        const BackendScope scope({}, true);
        const std::vector x{1.0, 4.0, 9.0};
        if (values(program(x)) != std::vector{3.0, 2.0, 1.0} || nplike_of(x).name() != "cpu" ||
            scope.decisions().empty() || program.explain().empty())
          ++wrong;
      } while (!is_done);
    });
  }
  for (int number = 0; number < 20; ++number) {
    const std::string name = "late" + std::to_string(number);
    register_nplike({.name = name, .primary_types = {"numpy:ndarray"}}, {{"reversed-in-threads", {reverse}}});
    reversed.implement(name, {reverse});
    static_cast<void>(program(std::vector{1.0}));
  }
  is_done = true;
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}
