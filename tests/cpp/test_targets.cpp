// Code for each instruction set: run where this machine can, and otherwise read.

#include <array>
#include <numeric>
#include <regex>

#include "catch.h"
#include "random_graphs.h"
#include "tracefuse/tracefuse.h"

using namespace tracefuse;
using T = const TypeTracer&;

namespace {

struct InstructionSet {
  const char* triple;
  const char* processor;
  /// How a multiplication of whole vectors of float32 is written.
  const char* multiplication;
  bool runs_here;
};

std::vector<InstructionSet> instruction_sets() {
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2");
  const bool has_avx512 = __builtin_cpu_supports("avx512vl");
  return {{"", "x86-64", R"(\smulps\s.*%xmm)", true},
          {"", "haswell", R"(vmulps\s.*%ymm)", has_avx2},
          {"", "skylake-avx512", R"(vmulps\s.*%zmm)", has_avx512},
          {"aarch64-linux-gnu", "neoverse-n1", R"(fmul\s+v\d+\.4s)", false}};
#else
  return {{"", "generic", R"(fmul\s+v\d+\.4s)", true}};
#endif
}

}  // namespace

TEST_CASE("dense and ragged kernels are vector code in each instruction set") {
  const auto pairs = [](T lists) {
    const auto pair = unzip(combinations(lists, 2));
    return max(pair[0] * pair[1], 1);
  };
  const std::array graphs{trace([](T x) { return x * x + 1; }, "n * float32"),
                          trace([](T x) { return sum(x * x, 0); }, "n * m * float32"),
                          trace([](T x) { return (x * x)[x > 0]; }, "n * float32"), trace(pairs, "n * var * float32")};
  for (const InstructionSet& set : instruction_sets()) {
    for (const Graph& graph : graphs) {
      INFO(set.processor << '\n' << graph.str());
      const Program program(graph, {"cpu"}, {.processor = set.processor, .triple = set.triple});
      CHECK(std::regex_search(program.dump("asm"), std::regex(set.multiplication)));
    }
  }
}

TEST_CASE("random graphs compile for the instruction sets that this machine may lack") {
  for (const InstructionSet& set : instruction_sets()) {
    for (std::uint64_t seed = 0; seed < 20 && !set.runs_here; ++seed) {
      const auto [graph, arguments] = testing::random_case(seed, seed % 2 == 0, false);
      const Program program(graph, {"cpu"}, {.processor = set.processor, .triple = set.triple});
      CHECK_NOTHROW(program.dump("asm"));
    }
  }
}

#ifdef __x86_64__
TEST_CASE("code for another architecture is never run") {
  const Program program(trace([](T x) { return -x; }, "n * int32"), {"cpu"},
                        {.processor = "generic", .triple = "aarch64-linux-gnu"});
  CHECK_THROWS_WITH(program(std::vector{1, 2}), says("cannot run on this machine"));
}

TEST_CASE("results that are written past the caches are the same at every alignment") {
  const auto several = [](T x) {
    const auto inner = x[{Slice{}, Slice{1}}];
    return std::tuple(inner * 2, astype(inner, DType::float64), inner > 300);
  };
  const Graph graph = trace(several, "n * m * int32");
  const Program reference = compile(graph, {"reference"});
  for (const InstructionSet& set : instruction_sets()) {
    if (!set.runs_here) continue;
    const Program program(graph, {"cpu"}, {.block_work = 2000, .streamed_bytes = 0, .processor = set.processor});
    CHECK_THAT(program.dump("asm"), says("movnt"));
    for (const std::int64_t width : {256, 257, 258, 275, 513}) {
      std::vector<std::int32_t> values(37 * width);
      std::iota(values.begin(), values.end(), 0);
      const std::array arguments{Array(values).reshape({37, width})};
      const std::vector<Array> got = program.run(arguments);
      const std::vector<Array> expected = reference.run(arguments);
      for (std::size_t i = 0; i < got.size(); ++i) CHECK(testing::difference(got[i], expected[i]) == std::nullopt);
    }
  }
}
#endif
