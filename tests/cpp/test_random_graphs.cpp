#include "random_graphs.h"
#include "tracefuse/runtime/compiling_nplike.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "gpu.h"

using namespace tracefuse;

namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// Tiny blocks put block edges everywhere; the narrower targets have other tails and no compress instruction.
detail::Tuning tuning_for(std::uint64_t seed) {
  detail::Tuning tuning;
  if (seed % 3 != 0) tuning.block_work = seed % 3 == 1 ? 5 : 60;
  // Lists of a few combinations then count as very long.
  if (seed % 4 == 3) tuning.longest_made_list = seed % 8 == 3 ? 2 : 12;
#ifdef __x86_64__
  if (seed % 5 == 1 && __builtin_cpu_supports("avx2")) tuning.processor = "haswell";
  if (seed % 5 == 2) tuning.processor = "x86-64";
#endif
  return tuning;
}

// Nothing where the data make the program raise, as with lists of unequal length.
template <class Each>
std::optional<std::vector<Array>> outcome(const Program& program, const std::vector<Each>& arguments) {
  try {
    if constexpr (std::is_same_v<Each, Array>) return program.run(arguments);
    else return program.stream(arguments);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal || error.kind() == ErrorKind::device) throw;
    UNSCOPED_INFO(error.what());
    return std::nullopt;
  }
}

/// Takes the nodes that a hash of their number picks, and has the reference evaluate them.
class Meddler final : public detail::CompilingNplike {
 public:
  Meddler() : CompilingNplike({.name = "meddler", .primary_types = {"numpy:ndarray"}, .is_opt_in = true}) {}

  [[nodiscard]] Refusal refusal(const detail::Module& /*module*/, detail::NodeId node) const override {
    return (node * 2654435761U >> 16U) % 4 == 0 ? std::nullopt : std::optional(WillNotHandle{"not its turn"});
  }

  [[nodiscard]] std::unique_ptr<detail::Executable> compile(const detail::Region& region) const override {
    return detail::make_reference_nplike()->compile(region);
  }
};

std::vector<std::string> meddlers_for(std::uint64_t seed) {
  static std::once_flag is_registered;
  std::call_once(is_registered, [] { register_nplike(std::make_shared<Meddler>()); });
  return seed % 7 == 0 ? std::vector<std::string>{"meddler"} : std::vector<std::string>{};
}

// A column-major argument stays so.
Array on_gpu(const Array& array) {
  if (array.type().kind() == Kind::awkward || array.parts()[0].is_contiguous()) return to_device(array);
  const Buffer& strided = array.parts()[0];
  Buffer moved = to_device(Array(Buffer::borrow(strided.data, strided.dtype, strided.shape))).parts()[0];
  moved.strides = strided.strides;
  return Array(moved);
}

enum class Where : std::uint8_t { on_cpu, pinned_to_gpu, on_gpu, on_both };

Where where_for(std::uint64_t seed, bool uses_gpu) {
  constexpr std::array choices{Where::pinned_to_gpu, Where::on_gpu, Where::on_gpu, Where::on_both};
  return uses_gpu ? choices.at(seed % choices.size()) : Where::on_cpu;
}

std::vector<Array> moved(std::vector<Array> arguments, Where where) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (where == Where::on_gpu || (where == Where::on_both && i % 2 == 1)) arguments[i] = on_gpu(arguments[i]);
  }
  return arguments;
}

// Now and then one stays in memory. So does one that is written.
std::vector<Argument> in_chunks(const Graph& graph, const std::vector<Array>& arrays, std::uint64_t seed) {
  std::vector<Argument> arguments(arrays.begin(), arrays.end());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const bool is_written = std::ranges::count(graph.module().outputs, i, &detail::Port::target) > 0;
    if ((seed + i) % 5 == 0 || is_written || arrays[i].type().kind() == Kind::python) continue;
    arguments[i] = LazyArray(as_source(arrays[i])).in_chunks_of(seed % 2 == 0 ? 60 : 700);
  }
  return arguments;
}

void check_seeds(bool ragged, bool uses_gpu, bool streams = false) {
  const std::uint64_t first = setting("RANDOM_GRAPHS_FIRST", 0);
  const std::uint64_t count = setting("RANDOM_GRAPHS_COUNT", (uses_gpu ? 100 : 300) / (streams ? 6 : 1));
  std::uint64_t compared = 0;
  std::uint64_t streamed = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("seed " << seed);
    const Where where = where_for(seed, uses_gpu);
    const auto [graph, arguments] = testing::random_case(seed, ragged, where == Where::on_both);
    const std::string text = graph.str();
    INFO(text);
    const Graph parsed = parse(text);
    REQUIRE(parsed.str() == text);

    detail::Tuning unoptimised;
    unoptimised.optimises = false;
    const auto expected = outcome(Program(graph, {.backend = "reference"}, unoptimised), arguments);
    const BackendScope scope({.prioritize = meddlers_for(seed)});
    const Program program(parsed, where == Where::pinned_to_gpu ? CompileOptions{"cuda"} : CompileOptions{},
                          tuning_for(seed));
    const std::vector<Array> given = moved(arguments, where);
    const auto got = streams ? outcome(program, in_chunks(graph, given, seed)) : outcome(program, given);
    // Fusion may drop an error that no result depends on, but never adds one.
    if (!expected) continue;
    INFO(program.dump("placed") << program.explain());
    REQUIRE(got.has_value());
    for (std::size_t i = 0; i < expected->size(); ++i) {
      if (const auto problem = testing::difference(to_host(got.value()[i]), to_host((*expected)[i])))
        FAIL("output " << i << ": " << *problem);
    }
    ++compared;
    if (streams && program.explain().find("pass 1 streams") != std::string::npos) ++streamed;
  }
  CHECK(streamed >= (streams ? count / 5 : 0));
  CHECK(compared >= count / 2);
}

// Memory is not reused, so that the stand-in sees each overrun and stale read.
void check_seeds_on_gpu(bool ragged, bool streams = false) {
  if (!testing::has_gpu()) return;
  const std::int64_t limit = cuda::set_pool_limit(0);
  const std::int64_t launches = stats().at("cuda_launches");
  check_seeds(ragged, true, streams);
  CHECK(stats().at("cuda_launches") > launches);
  cuda::set_pool_limit(limit);
}

}  // namespace

TEST_CASE("random dense graphs round-trip, and agree between cpu and reference") { check_seeds(false, false); }
TEST_CASE("random ragged graphs round-trip, and agree between cpu and reference") { check_seeds(true, false); }
TEST_CASE("random dense graphs agree between cuda and reference", "[cuda]") { check_seeds_on_gpu(false); }
TEST_CASE("random ragged graphs agree between cuda and reference", "[cuda]") { check_seeds_on_gpu(true); }

TEST_CASE("random dense graphs give the same in chunks") { check_seeds(false, false, true); }
TEST_CASE("random ragged graphs give the same in chunks") { check_seeds(true, false, true); }
TEST_CASE("random dense graphs give the same in chunks on a GPU", "[cuda]") { check_seeds_on_gpu(false, true); }
TEST_CASE("random ragged graphs give the same in chunks on a GPU", "[cuda]") { check_seeds_on_gpu(true, true); }
