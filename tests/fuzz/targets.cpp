#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <stdexcept>

#include "../../compiler/cli/json_document.h"
#include "../cpp/random_graphs.h"
#include "arguments.h"
#include "tracefuse/runtime/guard_pages.h"
#include "tracefuse/runtime/interrupts.h"
#include "tracefuse/runtime/npy.h"

namespace tracefuse::fuzzing {
namespace {

using Clock = std::chrono::steady_clock;
using Text = std::string_view;

constexpr std::size_t largest_buffer = 1 << 18;
constexpr std::int64_t largest_loop = 1 << 15;

std::optional<Clock::time_point> deadline;

void require(bool holds, const std::string& fault) {
  if (!holds) throw std::logic_error(fault);
}

/// Guard pages, and bounds on what a valid program may take.
struct Confinement {
  explicit Confinement(Text input) {
    detail::set_guard_pages(input.size() % 4 == 0 ? detail::GuardPages::before : detail::GuardPages::after,
                            largest_buffer);
    deadline = Clock::now() + std::chrono::seconds(2);
    detail::set_interrupt_check([] {
      if (Clock::now() > deadline) throw UnsupportedError("too long to try");
    });
  }
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement() {
    detail::set_guard_pages(detail::GuardPages::none);
    detail::set_interrupt_check(nullptr);
  }
};

template <class Work>
bool is_accepted(const Work& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    return false;
  }
}

// IR text may name an internal error as what a check raises.
bool can_run(const Graph& graph) {
  const detail::Module& module = graph.module();
  for (detail::NodeId id = 0; id < module.size(); ++id) {
    double items = 1;
    for (const Size& size : module.type(id).shape) {
      detail::SizeValues large;
      for (const std::string& name : size.symbols()) large[name] = 8;
      items *= static_cast<double>(std::max<std::int64_t>(size.evaluate(large).value(), 1));
    }
    if (items > largest_loop || module[id].failure.kind == ErrorKind::internal) return false;
  }
  return std::ranges::none_of(module.guards,
                              [](const auto& guard) { return guard.failure.kind == ErrorKind::internal; });
}

std::vector<Array> arguments_for(const Graph& graph, ArrayMaker& maker) {
  std::vector<Array> arguments;
  for (const Type& type : graph.input_types()) arguments.push_back(maker.make(type));
  return arguments;
}

void print_and_run(const Graph& graph, Text input, std::initializer_list<const char*> backends) {
  const std::string text = graph.str();
  require(is_accepted([&] { require(parse(text).str() == text, "the text changes:\n" + text); }),
          "the text does not parse:\n" + text);
  for (const char* backend : backends) {
    is_accepted([&] {
      ArrayMaker maker(input.substr(input.size() / 2), true);
      if (can_run(graph)) static_cast<void>(Program(graph, {backend}).run(arguments_for(graph, maker)));
    });
  }
}

void try_type(Text input) {
  const Type type(input);
  require(is_accepted([&] { require(Type(type.declaration()) == type, "another type: " + type.declaration()); }),
          "the type does not parse: " + type.declaration());
  is_accepted([&] { print_and_run(trace([](const TypeTracer& x) { return x; }, type), input, {"reference"}); });
}

void try_ir(Text input) { print_and_run(parse(input), input, {"reference", "cpu"}); }

void try_expression(Text input) {
  static const std::map<char, Type> types{{'x', "n * float64"},     {'m', "n * 3 * float32"},
                                          {'a', "n * var * int64"}, {'e', "n * var * {pt: float32, q: ?int8}"},
                                          {'s', "python float64"},  {'z', "k * k * complex64"},
                                          {'b', "n * bool"}};
  const Expression expression{std::string(input)};
  std::vector<Input> inputs;
  for (const std::string& name : expression.arguments())
    inputs.emplace_back(name, types.contains(name[0]) ? types.at(name[0]) : Type("n * int32"));
  print_and_run(expression.trace(inputs), input, {"reference"});
}

std::filesystem::path as_file(Text input) {
  static const int descriptor = memfd_create("input", 0);
  std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  std::ofstream(path, std::ios::binary) << input;
  return path;
}

void read_fields(const std::filesystem::path& path, const NpyOptions& options) {
  const std::vector<std::string> fields = detail::npy_fields(path, options);
  for (const std::string& name : fields) {
    NpyOptions inner = options;
    inner.field.push_back(name);
    // Where fields share a name, each is the first, and the search would never end.
    if (std::ranges::count(fields, name) == 1) is_accepted([&] { read_fields(path, inner); });
  }
  if (!fields.empty()) return;
  const LazyArray array = open_npy(path, options);
  static_cast<void>(get_duck_array(array));
  if (!array.type().shape().empty()) static_cast<void>(get_duck_array(array.transpose()[Slice{{}, {}, -2}]));
}

void try_npy(Text input) { read_fields(as_file(input), {}); }

void try_npz(Text input) {
  const std::filesystem::path path = as_file(input);
  for (const std::string& member : npz_members(path)) read_fields(path, {member});
}

void try_json(Text input) {
  cli::JsonValues json;
  const std::size_t root = json.read(std::string(input), "input", input.size() % 2 == 1);
  is_accepted([&] { cli::array_of(json, root, Type("n * var * {a: ?int8, b: 2 * float32}")); });
  cli::array_of(json, root, std::nullopt);
}

struct ProgramPair {
  Program cpu;
  Program reference;
};

std::vector<ProgramPair> programs_of_layouts() {
  const char* lists = "n * var * int64";
  const std::vector<std::vector<Type>> layouts{{},
                                               {R"("\x01ranges 1"[int64, int64])", "int64"},
                                               {R"("\x01index 1"[int64])", "var * int64"},
                                               {R"(var * "\x01index 1"[int32])", "int64"}};
  const std::vector<std::pair<const char*, const char*>> cases{
      {"a", lists},
      {"a * 2, num(a)", lists},
      {"sum(a, axis=1), argmax(a, axis=1)", lists},
      {"a[a > 1], sort(a), a[:, ::-1]", lists},
      {"a[num(a) > 1][:, 1], flatten(a)", lists},
      {"combinations(a, 2), a[a]", lists},
      {"sum(a, axis=0), a + a[::-1]", lists},
      {"max(a, axis=2), a[:, 1:]", "n * var * var * int32"},
      {"fill_none(a.p, 7), a[a.q == 1]", "n * var * {p: ?int8, q: int16}"},
      {"sum(a, axis=-1), is_none(a)", "n * option[var * 2 * int64]"}};
  std::vector<ProgramPair> programs;
  for (const auto& [formula, type] : cases) {
    const Graph graph = Expression(formula).trace({{"a", type}});
    for (const std::vector<Type>& pieces : std::span(layouts).first(type == lists ? layouts.size() : 1)) {
      const Graph adapted = detail::with_layouts(graph, {pieces});
      programs.push_back({Program(adapted, {"cpu"}, {.block_work = 40}), Program(adapted, {"reference"})});
    }
  }
  return programs;
}

void try_layout(Text input) {
  static const std::vector<ProgramPair> programs = programs_of_layouts();
  ArrayMaker maker(input, false);
  const auto& [cpu, reference] = programs[maker.next() % programs.size()];
  const std::vector<Array> arguments = arguments_for(cpu.graph(), maker);
  std::vector<Array> got;
  // Fusion may drop an error that no result depends on.
  const bool has_run = is_accepted([&] { got = cpu.run(arguments); });
  const std::vector<Array> expected = reference.run(arguments);
  for (std::size_t i = 0; has_run && i < got.size(); ++i) {
    const auto problem = testing::difference(got[i], expected[i]);
    require(!problem, problem.value_or(""));
  }
}

}  // namespace

bool try_input(std::string_view target, std::string_view input) {
  static const std::map<Text, void (*)(Text)> targets{
      {"types", try_type}, {"ir", try_ir},     {"expressions", try_expression}, {"npy", try_npy},
      {"npz", try_npz},    {"json", try_json}, {"layouts", try_layout}};
  const Confinement confinement(input);
  return is_accepted([&] { targets.at(target)(input); });
}

}  // namespace tracefuse::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  static const char* const target = std::getenv("FUZZ_TARGET");
  tracefuse::fuzzing::try_input(target != nullptr ? target : "", {reinterpret_cast<const char*>(bytes), count});
  return 0;
}
