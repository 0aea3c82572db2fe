#include <atomic>
#include <cfenv>
#include <numeric>
#include <thread>

#include "catch.h"
#include "random_graphs.h"

using namespace tracefuse;
using T = const TypeTracer&;

TEST_CASE("eight threads trace, compile and call shared and separate programs", "[threads]") {
  constexpr int rounds = 3;
  constexpr std::int64_t length = 100'000;
  std::vector<std::int64_t> numbers(length);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Program shared(trace([](T x) { return std::tuple(sum(x), x[x % 3 == 0]); }, "n * int64"));
  std::atomic<int> right = 0;
  const auto work = [&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      const std::vector<Array> results = shared.run(std::vector<Array>{numbers});
      right += static_cast<int>(results[0].item<std::int64_t>() == length * (length - 1) / 2 &&
                                results[1].values<std::int64_t>().back() == length - 1 && !shared.explain().empty());
      // Two threads at a time compile the same kernels.
      const auto [graph, arguments] = testing::random_case((thread / 2 * rounds) + round, round % 2 == 1);
      const auto outcome = [&](const char* backend) {
        try {
          return Program(graph, {backend}, {.block_work = 60}).run(arguments);
        } catch (const ValueError&) {
          return std::vector<Array>();
        }
      };
      const std::vector<Array> expected = outcome("reference");
      const std::vector<Array> got = outcome("cpu");
      right += static_cast<int>(expected.empty() || !testing::difference(got.at(0), expected[0]));
    }
  };
  {
    std::vector<std::jthread> threads(8);
    for (int thread = 0; thread < 8; ++thread) threads[thread] = std::jthread(work, thread);
  }
  CHECK(right == 8 * rounds * 2);
}

TEST_CASE("every thread rounds as the caller does", "[threads]") {
  const std::vector<double> ones(1 << 22, 1.0);
  const Program program = compile(trace([](T x, T tiny) { return x + tiny; }, "n * float64", "float64"));
  CHECK(std::ranges::count(program(ones, 1e-30).values<double>(), 1.0) == std::ssize(ones));
  std::fesetround(FE_UPWARD);
  const Array upward = program(ones, 1e-30);
  std::fesetround(FE_TONEAREST);
  CHECK(std::ranges::count(upward.values<double>(), 1.0) == 0);
}
