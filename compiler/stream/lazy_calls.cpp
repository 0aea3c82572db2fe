#include "lazy_calls.h"

#include <fmt/core.h>

#include <algorithm>

#include "feed_reader.h"
#include "plan.h"
#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

constexpr std::size_t most_families = 32;

std::string key_of(const Argument& argument) {
  const auto* lazy = std::get_if<LazyArray>(&argument);
  if (lazy == nullptr) return "in memory\n";
  const Type stored = LazyAccess::stored_type(*lazy);
  const Type item = stored.kind() == Kind::awkward ? stored.content() : Type(stored.dtype());
  std::string key = fmt::format("{} on {}\n", item.str(), stored.device().str());
  for (const Graph& wrapper : LazyAccess::wrappers(*lazy)) key += wrapper.str();
  return key;
}

void check_lazy_argument(const Module& module, std::size_t position, const LazyArray& lazy) {
  const Port& port = module.inputs[position];
  if (std::ranges::count(module.outputs, position, &Port::target) > 0) {
    throw ValueError(fmt::format(
        "the program writes argument {}, which is lazy; work on a copy of it, or read it first", port.name));
  }
  if (port.type.kind() != lazy.type().kind()) {
    throw TypeError(fmt::format("argument {} is {}, but the program takes {}", port.name, lazy.type().declaration(),
                                port.type.declaration()));
  }
}

}  // namespace

// It checks types, sizes and guards, and needs no buffer for that.
const Binder& LazyCalls::binder() {
  const std::scoped_lock lock(mutex_);
  if (binder_) return *binder_;
  Module module = graph_.module();
  std::erase_if(module.outputs, [](const Port& port) { return !port.target; });
  for (Port& port : module.outputs) port.parts = module.inputs[*port.target].parts;
  return binder_.emplace(Graph(std::move(module)));
}

LazyCalls::Family& LazyCalls::family_of(std::span<const Argument> arguments) {
  std::string key;
  for (const Argument& argument : arguments) key += key_of(argument);
  if (const auto found = std::ranges::find(families_, key, &Family::key); found != families_.end()) {
    families_.splice(families_.begin(), families_, found);
    return families_.front();
  }
  FedModule fed = with_row_windows(with_dense_windows(with_wrappers(graph_.module(), arguments)));
  families_.push_front({std::move(key), std::make_shared<const FedModule>(std::move(fed))});
  if (families_.size() > most_families) families_.pop_back();
  return families_.front();
}

std::variant<LazyCalls::Call, Failure> LazyCalls::open(std::span<const Argument> given,
                                                       const std::vector<std::size_t>& partitioned) {
  std::vector<Argument> arguments(given.begin(), given.end());
  std::vector<Array> examples;
  const auto is_needed_by_guards = [&](std::size_t input) {
    return input < binder().needed().size() && binder().needed()[input][0];
  };
  for (Argument& argument : arguments) {
    if (const auto* lazy = std::get_if<LazyArray>(&argument)) {
      if (examples.size() < graph_.module().inputs.size()) check_lazy_argument(graph_.module(), examples.size(), *lazy);
      // A guard may depend on a single number.
      const bool is_guarded = lazy->type().form() == Type::Form::number && is_needed_by_guards(examples.size());
      if (LazyAccess::is_cached(*lazy) || is_guarded) argument = get_duck_array(*lazy);
    }
    const auto* lazy = std::get_if<LazyArray>(&argument);
    examples.push_back(lazy != nullptr ? placeholder(lazy->type()) : std::get<Array>(argument));
  }
  Binding binding = binder().bind(examples);
  if (auto failure = binder().failed_guard(binding)) return *failure;

  const std::scoped_lock lock(mutex_);
  Family& family = family_of(arguments);
  auto reader = std::make_shared<const FeedReader>(family.fed, std::move(arguments), std::move(binding.sizes));
  std::shared_ptr<const Plan> best;
  for (const CutAxes& axes : reader->ways_to_cut(partitioned)) {
    if (!family.plans.contains(axes))
      family.plans[axes] = std::make_shared<const Plan>(make_plan(family.fed, axes, options_, tuning_));
    if (!best || family.plans.at(axes)->obstacles.empty()) best = family.plans.at(axes);
    if (best->obstacles.empty()) break;
  }
  last_ = best;
  was_lazy_ = true;
  return Call{last_, std::move(reader)};
}

std::shared_ptr<const Plan> LazyCalls::last_plan() {
  const std::scoped_lock lock(mutex_);
  return was_lazy_ ? last_ : nullptr;
}

}  // namespace tracefuse::detail
