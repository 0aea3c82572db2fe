#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <thread>

#include "../../compiler/cpu/nplike.h"
#include "../../compiler/place/placement.h"
#include "../../runtime/src/cuda/driver.h"
#include "bad_rows.h"
#include "gpu.h"
#include "tracefuse/registry.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

using namespace tracefuse;
using T = const TypeTracer&;

namespace {

template <class Result, class... Parameters>
std::vector<std::size_t> widths(Result (* /*function*/)(Parameters...)) {
  return {sizeof(Result), sizeof(std::declval<std::array<Parameters, 1>>())...};
}

/// The CUDA back end, less its cube roots.
class Picky final : public detail::CompilingNplike {
 public:
  Picky()
      : CompilingNplike(
            {.name = "picky", .primary_types = {"tracefuse:DeviceArray"}, .devices = {Device::Kind::cuda}}) {}

  [[nodiscard]] Refusal refusal(const detail::Module& module, detail::NodeId node) const override {
    return module[node].op == detail::Op::cbrt ? std::optional(WillNotHandle{"no cube roots"}) : std::nullopt;
  }

  [[nodiscard]] std::unique_ptr<detail::Executable> compile(const detail::Region& region) const override {
    return dynamic_cast<const CompilingNplike&>(detail::registry().named("cuda")).compile(region);
  }
};

}  // namespace

TEST_CASE("the table of driver functions agrees with the toolkit's header") {
#if __has_include(<cuda.h>)
#define CHECK_FUNCTION(name, symbol, parameters) \
  CHECK(widths(detail::Driver().name) == widths(static_cast<decltype(&(symbol))>(nullptr)));
#define CHECK_CONSTANT(name, original, value) CHECK(detail::Driver::name == static_cast<int>(original));
  TRACEFUSE_DRIVER_FUNCTIONS(CHECK_FUNCTION)
  TRACEFUSE_DRIVER_CONSTANTS(CHECK_CONSTANT)
#else
  WARN("SKIPPED: there is no cuda.h");
#endif
}

TEST_CASE("a node that a GPU's back end declines goes to the next, with the transfers that it needs") {
  detail::Registry registry;
  registry.add(std::make_shared<Picky>());
  registry.add(detail::make_cpu_nplike());
  const detail::Candidates candidates(registry, std::nullopt);
  const Graph graph = trace([](T x) { return sin(x) + cbrt(x) + cos(x); }, "n * float64 on cuda:1");
  const detail::Placement placement = detail::place(graph.module(), candidates);
  std::string text;
  for (const auto& step : placement.steps) {
    const auto* region = std::get_if<detail::PlacedRegion>(&step);
    text += region != nullptr ? explain(*region) : explain(*placement.module, std::get<detail::PlacedTransfer>(step));
  }
  CHECK_THAT(text, says("cbrt on cpu (picky declined: no cube roots), as nothing on cuda:1 takes it") &&
                       says("sin on picky:1") && says("from cuda:1 to host") && says("from host to cuda:1"));
  // Down, the cube root, up, and then all the rest in one region.
  CHECK(placement.steps.size() == 4);
  CHECK_THROWS_WITH(detail::place(graph.module(), {registry, "picky"}), says("picky declined: no cube roots"));
}

TEST_CASE("raw device pointers go in and come out with no copy", "[cuda]") {
  if (!testing::has_gpu()) return;
  const Array values = to_device(std::vector<float>{1, 2, 3, 4, 5, 6, 7});
  const Array offsets = to_device(std::vector<std::int32_t>{1, 3, 3, 6});
  const auto raw = [](const Array& array, std::int64_t skipped) {
    const Buffer& own = array.parts()[0];
    const char* address = static_cast<const char*>(own.data) + (skipped * item_size(own.dtype));
    return Array(Buffer::borrow(address, own.dtype, {own.count() - skipped}, Device::cuda()));
  };
  const Graph graph = trace([](T lists) { return sum(lists * 2, 1); }, "n * var * float32");
  const std::int64_t transfers = stats().at("transfers");
  const Array sums = compile(graph, {.allow_transfers = false})(Array::lists(raw(offsets, 0), raw(values, 1)));
  CHECK(stats().at("transfers") == transfers);
  CHECK(sums.type().str() == "3 * float32 on cuda:0");
  CHECK_THROWS_WITH(sums.values<float>(), says("copy it with to_host"));
  CHECK(std::ranges::equal(to_host(raw(sums, 0)).values<float>(), std::array{14.F, 0.F, 36.F}));
}

TEST_CASE("arrays that a GPU cannot read are refused") {
  alignas(8) const std::array<char, 16> bytes{};
  CHECK_THROWS_WITH(Array(Buffer::borrow(&bytes[1], DType::int32, {2}, Device::cuda())),
                    says("multiples of their size"));
  const Array on_gpu(Buffer::borrow(bytes.data(), DType::int32, {2}, Device::cuda()));
  CHECK_THROWS_WITH(Array::lists(std::vector{0, 2}, on_gpu), says("are on host and cuda:0"));
}

TEST_CASE("a kernel that does not compile raises with NVRTC's log, and the next one works", "[cuda]") {
  if (!testing::has_gpu()) return;
  const Graph graph = trace([](T x) { return sqrt(x); }, "n * float32");
  const Program broken(graph, {"cuda"}, {.nvrtc_options = {"--define-macro=sqrtf=no_such_function"}});
  for (int call = 0; call < 2; ++call) {
    CHECK_THROWS_AS(broken(std::vector{4.F}), DeviceError);
    CHECK_THROWS_WITH(broken(std::vector{4.F}), says("could not compile") && says("\"no_such_function\" is undefined"));
  }
  CHECK(compile(graph, {"cuda"})(std::vector{4.F}).item<float>() == 2);
}

TEST_CASE("a GPU reports the lowest bad row, whichever block fails first", "[cuda]") {
  if (!testing::has_gpu()) return;
  testing::check_lowest_bad_row("cuda");
}

TEST_CASE("threads share a program on a GPU", "[cuda]") {
  if (!testing::has_gpu()) return;
  const Program positives(trace([](T x) { return x[x > 0]; }, "n * int32"), {"cuda"});
  std::atomic<int> right = 0;
  const auto work = [&](int offset) {
    std::vector<int> values(5000);
    std::iota(values.begin(), values.end(), -offset);
    for (int call = 0; call < 10; ++call)
      right +=
          static_cast<int>(std::ranges::equal(positives(values).values<int>(), std::span(values).subspan(offset + 1)));
  };
  std::array threads{std::thread(work, 0), std::thread(work, 10), std::thread(work, 3000), std::thread(work, 4900)};
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 40);
}
