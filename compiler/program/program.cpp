#include "tracefuse/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "../stream/lazy_calls.h"
#include "../stream/plan.h"
#include "tracefuse/registry.h"
#include "variant.h"

namespace tracefuse {
namespace detail {
namespace {

// A loop over this few items is unrolled, which pays for a compilation only if the array is large.
constexpr std::int64_t largest_specialised_size = 16;
constexpr std::int64_t smallest_specialised_array = 1 << 13;
// A smaller array with few rows is more likely one batch of many lengths.
constexpr std::int64_t smallest_with_specialised_rows = 1 << 16;
// The oldest goes first.
constexpr std::size_t most_variants = 64;

}  // namespace

/// Chooses, and on first need compiles, the variant for each call.
class ProgramState {
 public:
  ProgramState(const Graph& graph, CompileOptions options, Tuning tuning)
      : graph_(graph), binder_(graph), options_(std::move(options)), tuning_(std::move(tuning)) {
    static_cast<void>(Candidates(registry_, options_.backend));  // refuses an unknown name now
  }

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Binder& binder() const { return binder_; }

  std::shared_ptr<const Variant> variant_for(const Binding& binding) {
    Assumptions assumptions{{}, binding.devices, small_sizes(binding)};
    for (std::size_t input = 0; input < binding.parts.size(); ++input) {
      for (std::size_t part = 0; part < binding.parts[input].size(); ++part) {
        const bool is_bound = binder_.needed()[input][part];
        assumptions.layouts.push_back(is_bound ? Layout::of(binding.parts[input][part]) : usual_layout(input, part));
      }
    }
    const std::scoped_lock lock(mutex_);
    if (specialised_.empty()) specialised_ = assumptions.sizes;
    if (!assumptions.sizes.empty() && assumptions.sizes != specialised_) small_sizes_vary_ = true;
    if (small_sizes_vary_) assumptions.sizes.clear();
    return find_or_compile(std::move(assumptions));
  }

  /// The one last run, or else the one for contiguous arguments of any size.
  std::shared_ptr<const Variant> current() {
    const std::scoped_lock lock(mutex_);
    if (last_) return last_;
    Assumptions assumptions;
    for (std::size_t input = 0; input < binder_.needed().size(); ++input) {
      assumptions.devices.push_back(graph_.module().inputs[input].type.device());
      for (std::size_t part = 0; part < binder_.needed()[input].size(); ++part)
        assumptions.layouts.push_back(usual_layout(input, part));
    }
    return find_or_compile(std::move(assumptions));
  }

 private:
  [[nodiscard]] Layout usual_layout(std::size_t input, std::size_t part) const {
    return {.stored = graph_.module().type(graph_.module().inputs[input].parts[part]).dtype};
  }

  // Empty unless some array is large. Then the short inner dimensions of all arrays, and short outer ones of large
  // arrays.
  [[nodiscard]] SizeValues small_sizes(const Binding& binding) const {
    const auto is_large = [](const Buffer& buffer) { return buffer.count() >= smallest_specialised_array; };
    SizeValues sizes;
    if (std::ranges::none_of(binding.parts, [&](const auto& parts) { return std::ranges::any_of(parts, is_large); }))
      return sizes;
    for (std::size_t input = 0; input < binding.parts.size(); ++input) {
      const Type& type = graph_.module().inputs[input].type;
      if (type.kind() != Kind::numpy) continue;
      const Shape shape = type.shape();
      const Buffer& buffer = binding.parts[input][0];
      for (std::size_t axis = buffer.count() >= smallest_with_specialised_rows ? 0 : 1; axis < shape.size(); ++axis) {
        const std::string* name = shape[axis].as_symbol();
        if (name != nullptr && buffer.shape[axis] <= largest_specialised_size) sizes[*name] = buffer.shape[axis];
      }
    }
    return sizes;
  }

  std::shared_ptr<const Variant> find_or_compile(Assumptions assumptions) {
    const DispatchContext& context = DispatchContext::current();
    if (!options_.backend) assumptions.preferences = context.preferences;
    if (context.callers_type) assumptions.callers_type = *context.callers_type;
    // The kernels of those that are dropped stay in the kernel cache.
    if (const std::uint64_t now = registry_.generation(); std::exchange(generation_, now) != now) variants_.clear();
    const auto found =
        std::ranges::find_if(variants_, [&](const auto& variant) { return variant->assumptions() == assumptions; });
    if (found != variants_.end()) return last_ = *found;
    last_ = variants_.emplace_back(std::make_shared<Variant>(graph_, std::move(assumptions), options_, tuning_));
    if (variants_.size() > most_variants) variants_.erase(variants_.begin());
    return last_;
  }

  Registry& registry_ = registry();
  Graph graph_;
  Binder binder_;
  CompileOptions options_;
  Tuning tuning_;

  std::mutex mutex_;
  /// Of the registry, when the variants were placed.
  std::uint64_t generation_ = 0;
  std::vector<std::shared_ptr<const Variant>> variants_;
  std::shared_ptr<const Variant> last_;
  SizeValues specialised_;
  bool small_sizes_vary_ = false;
};

}  // namespace detail

Program::Program(const Graph& graph, const CompileOptions& options, const detail::Tuning& tuning)
    : state_(std::make_shared<detail::ProgramState>(graph, options, tuning)),
      lazy_calls_(std::make_shared<detail::LazyCalls>(graph, options, tuning)) {}

Program compile(const Graph& graph, const CompileOptions& options, const detail::Tuning& tuning) {
  Program program(graph, options, tuning);
  program.state_->current();
  return program;
}

std::vector<Array> Program::run(std::span<const Array> arguments) const {
  detail::Binding binding = state_->binder().bind(arguments);
  if (const auto failure = state_->binder().failed_guard(binding)) detail::raise(failure->kind, failure->message);
  const auto variant = state_->variant_for(binding);
  lazy_calls_->note_plain_call();
  return variant->run(std::move(binding));
}

std::optional<std::vector<Array>> Program::try_run(std::span<const Array> arguments) const {
  detail::Binding binding = state_->binder().bind(arguments);
  if (state_->binder().failed_guard(binding)) return std::nullopt;
  const auto variant = state_->variant_for(binding);
  lazy_calls_->note_plain_call();
  return variant->run(std::move(binding));
}

std::optional<detail::Prepared> detail::prepare(const Program& program, std::span<const Array> arguments) {
  const Binder& binder = program.state_->binder();
  Binding binding = binder.bind(arguments);
  if (binder.failed_guard(binding)) return std::nullopt;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_viewed = program.graph().module().inputs[i].type.kind() != Kind::awkward &&
                           binding.parts[i][0].data == arguments[i].parts()[0].data;
    if (!is_viewed || !binding.devices[i].is_host()) return std::nullopt;
  }
  const auto variant = program.state_->variant_for(binding);
  std::function<bool(std::span<void* const>)> guards_hold;
  if (binder.guards_values()) {
    guards_hold = [state = program.state_, sizes = binding.sizes](std::span<void* const> addresses) {
      const auto number = [&](std::size_t input) {
        return Scalar::load(state->graph().module().inputs[input].type.dtype(), addresses[input]);
      };
      return state->binder().failed_guard(sizes, std::cref(number)) == nullptr;
    };
  }
  std::optional<PreparedCall> call = variant->prepare(std::move(binding));
  if (!call) return std::nullopt;
  const auto with_code =
      std::make_shared<std::pair<PreparedCall, std::shared_ptr<const Variant>>>(*std::move(call), variant);
  return Prepared{{with_code, &with_code->first}, std::move(guards_hold), [variant] { return variant->explain(); }};
}

std::vector<Array> Program::stream(std::span<const Argument> arguments) const {
  return detail::Stream::open(*this, arguments, true)->run();
}

Array Program::only_output(std::vector<Array> outputs) {
  if (outputs.size() != 1)
    throw TypeError(fmt::format("the program has {} outputs; call `run` to get them all", outputs.size()));
  return std::move(outputs[0]);
}

const Graph& Program::graph() const { return state_->graph(); }

std::string Program::dump(std::string_view stage) const {
  if (stage == "graph") return graph().str();
  const auto plan = lazy_calls_->last_plan();
  return plan ? plan->dump(stage) : state_->current()->dump(stage);
}

void detail::add_program(Outline& outline, const Program& program, const std::string& heading) {
  const auto plan = program.lazy_calls_->last_plan();
  if (!plan) program.state_->current()->add_to(outline, heading);
  else
    for (const auto& [name, step] : plan->steps()) add_program(outline, *step, plan->passes.empty() ? "" : name);
}

std::string Program::explain() const {
  const auto plan = lazy_calls_->last_plan();
  return plan ? plan->explain() : state_->current()->explain();
}

}  // namespace tracefuse
