// A plan in words.

#include <fmt/format.h>

#include <algorithm>

#include "plan.h"

namespace tracefuse::detail {
namespace {

void add_columns(const Type& type, const std::string& name, std::vector<bool>::const_iterator& part,
                 std::vector<std::string>& columns) {
  const bool has_buffer = type.form() != Type::Form::regular && type.form() != Type::Form::record;
  const bool is_read = has_buffer && *part++;
  const std::size_t before = columns.size();
  for (std::size_t i = 0; i < type.contents().size(); ++i)
    add_columns(type.contents()[i], type.form() == Type::Form::record ? name + "." + type.field(i) : name, part,
                columns);
  if (is_read && columns.size() == before) columns.push_back(name);
}

// The columns, or the window in Python's notation.
std::string describe(const FedModule& fed, std::size_t feed, const std::vector<bool>& parts) {
  const Port& port = fed.module.inputs[feed];
  std::vector<std::string> intervals;
  for (const Interval& each : fed.feeds[feed].window) {
    const std::string step = each.step == 1 ? "" : fmt::format(":{}", each.step);
    if (each.count == 1) intervals.push_back(each.start.str());
    else if (each.start == 0 && each.step == 1 && each.count.as_symbol() != nullptr) intervals.emplace_back(":");
    else
      intervals.push_back(
          fmt::format("{}:{}{}", each.start.str(), (each.start + (each.count * each.step)).str(), step));
  }
  std::vector<std::string> columns;
  auto next = parts.begin();
  add_columns(port.type, port.name, next, columns);
  const bool is_whole = std::ranges::count(intervals, ":") == std::ssize(intervals);
  return fmt::format("{}{}", fmt::join(columns, ", "), is_whole ? "" : fmt::format("[{}]", fmt::join(intervals, ", ")));
}

// Each step's text, under a heading.
template <class Text>
std::string for_steps(const Plan& plan, const char* mark, Text text_of) {
  std::string text;
  for (const auto& [heading, program] : plan.steps())
    text += fmt::format("{}{}:\n{}", mark, heading, text_of(*program));
  return text;
}

}  // namespace

std::vector<std::pair<std::string, const Program*>> Plan::steps() const {
  std::vector<std::pair<std::string, const Program*>> all;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    if (passes[i].prepare) all.emplace_back(fmt::format("before pass {}", i + 1), &passes[i].prepare->program);
    all.emplace_back(fmt::format("each chunk of pass {}", i + 1), &passes[i].chunk.program);
  }
  if (last) all.emplace_back(passes.empty() ? "then" : "after the passes", &last->program);
  return all;
}

std::string Plan::explain() const {
  std::string text;
  for (const auto& [feed, parts] : loaded) {
    if (std::ranges::count(parts, true) > 0) text += fmt::format("loaded whole: {}\n", describe(*fed, feed, parts));
  }
  for (const std::string& obstacle : obstacles) text += fmt::format("cannot stream: {}\n", obstacle);
  if (passes.empty() && obstacles.empty()) text += "nothing streams, since no read is larger than a chunk\n";
  for (std::size_t i = 0; i < passes.size(); ++i) {
    for (const StepInput& input : passes[i].chunk.inputs) {
      if (input.kind != StepInput::Kind::chunk || !fed->feeds[input.number].is_lazy) continue;
      text += fmt::format("pass {} streams along axis {}: {}\n", i + 1, *axes[input.number],
                          describe(*fed, input.number, input.parts));
    }
    text += fmt::format("pass {} merges {} and concatenates {} of its results\n", i + 1,
                        passes[i].merging.combined.size(), passes[i].merging.concatenated.size());
  }
  return text + for_steps(*this, "", [](const Program& program) { return program.explain(); });
}

std::string Plan::dump(std::string_view stage) const {
  const char* comment = stage == "cuda" || stage == "ptx" ? "// " : "# ";
  return for_steps(*this, stage == "llvm" ? "; " : comment,
                   [&](const Program& program) { return program.dump(stage); });
}

}  // namespace tracefuse::detail
