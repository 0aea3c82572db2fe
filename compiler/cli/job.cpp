#include "job.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "files.h"
#include "terminal.h"
#include "tracefuse/expression.h"
#include "tracefuse/ir/suggest.h"

namespace tracefuse::cli {
namespace {

// `a.b` and `a/b` are expressions too, unless there is such a file. A bare name always is one.
bool names_file(const std::string& program) {
  std::error_code ignored;
  const bool exists = std::filesystem::exists(program, ignored) && !std::filesystem::is_directory(program, ignored);
  return program == "-" || (exists && program.find_first_of("./") != std::string::npos);
}

bool looks_like_path(const std::string& program) {
  const std::string extension = extension_of(program);
  return (extension == ".ir" || extension == ".txt") && program.find_first_of(" ([*+") == std::string::npos;
}

bool is_ir(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text.starts_with("tracefuse ir");
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

std::string outermost_name(const std::string& name) { return name.substr(0, name.find('.')); }

Input input_for(const NamedArgument& argument, const Types& types) {
  if (const auto given = types.find(argument.name); given != types.end()) return {argument.name, given->second};
  if (!argument.value) return {argument.name, Type::regular(0, Type::opaque(argument.problem))};
  return std::visit([&](const auto& array) { return Input::like(array, argument.name); }, *argument.value);
}

}  // namespace

Job::Job(const Options& options) {
  const bool is_file = names_file(options.program);
  const std::string text = is_file ? read_text(options.program) : options.program;
  const std::string file = options.program == "-" ? "<stdin>" : options.program;
  try {
    if (is_ir(text)) parse_ir(text, is_file ? file : "the argument", options);
    else trace(text, is_file ? file : "<expression>", options);
  } catch (const ValueError& error) {
    if (is_file || !looks_like_path(file)) throw;
    throw ValueError(
        fmt::format("{}: there is no such file, and as an expression it is wrong:\n{}", file, error.what()));
  }
}

const NamedArgument* Job::find(const std::string& name) const {
  const auto found = std::ranges::find(arguments_, name, &NamedArgument::name);
  return found != arguments_.end() ? &*found : nullptr;
}

void Job::trace(const std::string& text, const std::string& name, const Options& options) {
  const Expression expression(text, name);
  const Types types = parse_types(options.declarations);
  arguments_ = open_arguments(options.bindings, types, json_);
  std::vector<Input> inputs;
  std::vector<std::string> given;
  for (const NamedArgument& each : arguments_) {
    inputs.push_back(input_for(each, types));
    given.push_back(outermost_name(each.name));
  }
  for (const auto& [declared, type] : types) {
    if (find(declared) == nullptr) inputs.emplace_back(declared, type);
    given.push_back(outermost_name(declared));
  }
  try {
    graph_ = expression.trace(inputs);
  } catch (const ValueError& error) {
    for (const std::string& wanted : expression.arguments()) {
      if (std::ranges::count(given, wanted) == 0 && detail::suggestion(wanted, given).empty())
        throw ValueError(fmt::format("{0}\nGive its data as {1}=FILE, or its type as --arg '{1}: n * float64'",
                                     error.what(), wanted));
    }
    throw;
  }
  const std::vector<std::string> used = expression.arguments();
  for (const std::string& each : given) {
    const auto binds_it = [&](const std::string& binding) { return binding.starts_with(each + "="); };
    if (std::ranges::count(used, each) == 0 && std::ranges::any_of(options.bindings, binds_it)) unused_.insert(each);
  }
}

void Job::parse_ir(const std::string& text, const std::string& name, const Options& options) {
  if (!options.declarations.empty()) throw ValueError("IR text has its types already, so it takes no --arg");
  try {
    graph_ = parse(text);
  } catch (const ValueError& error) {
    throw ValueError(fmt::format("{}: {}", name, error.what()));
  }
  Types types;
  for (const detail::Port& port : graph_->module().inputs) types.emplace(port.name, port.type);
  arguments_ = open_arguments(options.bindings, types, json_);
}

std::vector<Argument> Job::data() const {
  const std::vector<detail::Port>& ports = graph().module().inputs;
  const std::vector<std::vector<bool>> needed = detail::needed_parts(graph().module());
  std::vector<std::string> names(arguments_.size());
  std::ranges::transform(arguments_, names.begin(), &NamedArgument::name);
  std::vector<Argument> all;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const NamedArgument* given = find(ports[i].name);
    if (given == nullptr) {
      const std::string hint = names.empty() ? "" : fmt::format(" (there is data for {})", fmt::join(names, ", "));
      throw ValueError(fmt::format("there is no data for '{0}'{1}; give it as {0}=FILE", ports[i].name, hint));
    }
    if (given->value) all.push_back(*given->value);
    else if (std::ranges::count(needed[i], true) > 0)
      throw ValueError(fmt::format("{} is not an array of numbers: {}", given->name, given->problem));
    else all.emplace_back(Array(ports[i].type, {Buffer::allocate(DType::int64, {0})}));
  }
  for (const std::string& name : unused_) note(fmt::format("note: the expression does not use '{}'", name));
  return all;
}

}  // namespace tracefuse::cli
