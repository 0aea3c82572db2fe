// Evaluates a script on tracers, a node at a time.

#include "tracefuse/expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numbers>
#include <ranges>
#include <set>

#include "../trace/value.h"
#include "functions.h"
#include "operators.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/ir/suggest.h"

namespace tracefuse {
namespace detail::expression {
namespace {

using Kind = Syntax::Kind;
using Way = Callable::Way;

std::optional<Object> built_in(const std::string& name) {
  static const std::map<std::string, Object> objects{{"None", {None()}},
                                                     {"newaxis", {None()}},
                                                     {"True", {Scalar(true)}},
                                                     {"False", {Scalar(false)}},
                                                     {"pi", {Scalar(std::numbers::pi)}},
                                                     {"inf", {Scalar(std::numeric_limits<double>::infinity())}},
                                                     {"nan", {Scalar(std::numeric_limits<double>::quiet_NaN())}},
                                                     {"int", {DType::int64}},
                                                     {"float", {DType::float64}},
                                                     {"np", {Library()}},
                                                     {"numpy", {Library()}},
                                                     {"ak", {Library{Library::Name::awkward}}},
                                                     {"awkward", {Library{Library::Name::awkward}}}};
  if (const auto dtype = parse_dtype(name)) return Object{*dtype};
  const auto found = objects.find(name);
  return found != objects.end() ? std::optional(found->second) : std::nullopt;
}

bool is_table(const Object& object) {
  const auto* list = object.as<Sequence>();
  return list != nullptr && list->kind == Sequence::Kind::list &&
         std::ranges::all_of(*list->items,
                             [](const Object& each) { return each.as<Scalar>() != nullptr || is_table(each); });
}

class Evaluator {
 public:
  Evaluator(const Script& script, const std::vector<Input>& inputs)
      : script_(script),
        trace_(inputs, [this] { return script_.source.origin(current_); }),
        member_(trace_.constant(Array(0))) {
    const std::vector<Port>& ports = Access::view(member_).base->recorder->module.inputs;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (!names_.emplace(ports[i].name, Object{trace_.inputs()[i]}).second)
        throw ValueError(fmt::format("two arguments are named '{}'", ports[i].name));
    }
  }

  Graph run() && {
    try {
      for (const Syntax& node : script_.nodes) {
        current_ = node.extent;
        values_.push_back({evaluate(node).value, node.extent});
      }
      add_results(values_.back(), name_of(script_.nodes.size() - 1));
      if (results_.empty()) fail(ErrorKind::value, current_, "there is no result");
    } catch (const Located& error) {
      script_.source.fail(error.kind, error.extent.end > 0 ? error.extent : current_, error.problem);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::internal) throw;
      std::string_view problem = error.what();
      if (const std::string place = script_.source.origin(current_).describe(""); problem.starts_with(place))
        problem.remove_prefix(place.size());
      script_.source.fail(error.kind(), current_, std::string(problem));
    }
    Module module = trace_.finish(results_).module();
    std::set<std::string> taken;
    for (std::size_t i = 0; i < results_.size(); ++i) {
      std::string& name = module.outputs[i].name;
      if (!result_names_[i].empty()) name = result_names_[i];
      while (!taken.insert(name).second) name += '_';
    }
    return Graph(std::move(module));
  }

 private:
  [[nodiscard]] std::string name_of(std::size_t position) const {
    const Syntax& node = script_.nodes[position];
    if (node.kind == Kind::assignment && node.children.size() == 2) return script_.nodes[node.children[1]].text;
    return node.kind == Kind::name ? node.text : "";
  }

  [[nodiscard]] std::vector<std::string> names_of(std::span<const std::size_t> positions) const {
    std::vector<std::string> names(positions.size());
    std::ranges::transform(positions, names.begin(), [&](std::size_t each) {
      return script_.nodes[each].kind == Kind::target ? script_.nodes[each].text : name_of(each);
    });
    return names;
  }

  // A group of one array, as many archives are, stands for that array.
  [[nodiscard]] Object operand(std::size_t position) const {
    const Object& object = values_[position];
    const auto* members = object.as<Members>();
    if (members == nullptr) return object;
    const std::vector<std::string>& inside = members->names;
    return inside.size() == 1 && names_.contains(members->prefix + inside[0])
               ? Object{names_.at(members->prefix + inside[0]).value, object.extent}
               : object;
  }

  [[nodiscard]] std::vector<Object> operands(const Syntax& node) const {
    std::vector<Object> all(node.children.size());
    std::ranges::transform(node.children, all.begin(), [&](std::size_t child) { return operand(child); });
    return all;
  }

  /// What can follow, up to the next dot.
  [[nodiscard]] std::vector<std::string> names_after(const std::string& prefix) const {
    std::set<std::string> found;
    for (auto entry = names_.lower_bound(prefix); entry != names_.end() && entry->first.starts_with(prefix); ++entry)
      found.insert(entry->first.substr(prefix.size(), entry->first.find('.', prefix.size()) - prefix.size()));
    return {found.begin(), found.end()};
  }

  [[nodiscard]] std::optional<Object> find(const std::string& name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    const Members members{name + ".", names_after(name + ".")};
    return members.names.empty() ? std::nullopt : std::optional(Object{members});
  }

  [[noreturn]] void fail_to_find(const std::string& prefix, const std::string& name, Extent extent) const {
    const std::vector<std::string> known = names_after(prefix);
    std::string hint = suggestion(name, known);
    if (hint.empty() && prefix.empty() && all_functions().contains(name))
      hint = fmt::format("; to call the function, write {}(...)", name);
    if (hint.empty() && !known.empty()) hint = fmt::format("; the names are {}", fmt::join(known, ", "));
    fail(ErrorKind::value, extent, fmt::format("no argument is named '{}{}'{}", prefix, name, hint));
  }

  static Object callable(const Syntax& name, Way way) {
    const auto known = built_in(name.text);
    return known && known->as<DType>() != nullptr ? *known : Object{function_named(name, way)};
  }

  [[nodiscard]] Object named(const Syntax& node) const {
    if (node.is_called && (all_functions().contains(node.text) || !names_.contains(node.text)))
      return callable(node, Way::plain);
    if (const auto found = find(node.text)) return *found;
    if (const auto known = built_in(node.text)) return *known;
    fail_to_find("", node.text, node.extent);
  }

  /// Nothing unless the first child is a group that has this member, or cannot stand for one array.
  [[nodiscard]] std::optional<Object> member_of(const Syntax& node, const std::string& name, Extent extent) const {
    const auto* members = values_[node.children[0]].as<Members>();
    if (members == nullptr) return std::nullopt;
    auto found = find(members->prefix + name);
    if (!found && operand(node.children[0]).as<Members>() != nullptr) fail_to_find(members->prefix, name, extent);
    return found;
  }

  static Object in_library(const Library& library, const Syntax& name) {
    // Others of these names differ from those outside `linalg`.
    if (library.name == Library::Name::linalg && name.text != "norm" && name.text != "matmul")
      fail(ErrorKind::value, name.extent, "of linalg's functions, an expression has norm and matmul");
    if (name.is_called) return callable(name, library.name == Library::Name::awkward ? Way::awkward : Way::numpy);
    if (name.text == "linalg") return {Library{Library::Name::linalg}};
    if (name.text == "e") return {Scalar(std::numbers::e)};
    const auto known = built_in(name.text);
    return known ? *known : Object{function_named(name, Way::numpy)};
  }

  [[nodiscard]] Object attribute(const Syntax& node) const {
    if (const auto member = member_of(node, node.text, node.extent)) return *member;
    const Object of = operand(node.children[0]);
    if (const auto* library = of.as<Library>()) return in_library(*library, node);
    if (of.as<TypeTracer>() == nullptr)
      fail(ErrorKind::type, node.extent, fmt::format("{} has no attribute '{}'", of.description(), node.text));
    return node.is_called ? Object{method_named(node, *of.as<TypeTracer>())} : attribute_of(*of.as<TypeTracer>(), node);
  }

  [[nodiscard]] Object subscripted(const Syntax& node) const {
    const Object key = operand(node.children[1]);
    const auto* name = key.as<std::string>();
    const auto member = name != nullptr ? member_of(node, *name, key.extent) : std::nullopt;
    return member ? *member : subscript(member_, operand(node.children[0]), key);
  }

  [[nodiscard]] Object called(const Syntax& node) const {
    std::vector<Object> positional;
    std::vector<Keyword> keywords;
    for (const std::size_t child : std::span(node.children).subspan(1)) {
      const Syntax& argument = script_.nodes[child];
      if (argument.kind == Kind::keyword) keywords.push_back({&argument, operand(argument.children[0])});
      else positional.push_back(operand(child));
    }
    const Syntax& callee = script_.nodes[node.children[0]];
    if (callee.kind == Kind::name && keywords.empty()) {
      if (const auto number = call_built_in(member_, callee, positional)) return *number;
    }
    const Object& function = values_[node.children[0]];
    if (const auto* dtype = function.as<DType>()) {
      if (positional.size() != 1 || !keywords.empty()) fail(ErrorKind::type, node.extent, "a dtype converts one array");
      return {astype(Reading(member_, positional[0], "what is converted").array(), *dtype)};
    }
    if (function.as<Callable>() == nullptr)
      fail(ErrorKind::type, node.extent,
           fmt::format("{} cannot be called; to multiply, write *", function.description()));
    return call(member_, *function.as<Callable>(), callee, std::move(positional), keywords);
  }

  [[nodiscard]] Object dict(const Syntax& node) const {
    std::vector<std::string> keys;
    std::vector<Object> items;
    for (std::size_t i = 0; i < node.children.size(); i += 2) {
      const Syntax& key = script_.nodes[node.children[i]];
      if (std::ranges::count(keys, key.text) > 0) fail(ErrorKind::value, key.extent, "this key is given twice");
      keys.push_back(key.text);
      items.push_back(operand(node.children[i + 1]));
    }
    return sequence(Sequence::Kind::dict, std::move(items), node.extent, std::move(keys));
  }

  Object assign(const Syntax& node) {
    const std::vector<std::string> targets = names_of(std::span(node.children).subspan(1));
    const Object value = values_[node.children[0]];
    if (targets.size() == 1) return names_[targets[0]] = value;
    const auto* list = value.as<Sequence>();
    if (list == nullptr || list->kind == Sequence::Kind::dict || list->items->size() != targets.size()) {
      const std::string given =
          list != nullptr ? fmt::format("{} of {}", value.description(), list->items->size()) : value.description();
      fail(ErrorKind::value, node.extent,
           fmt::format("{} names need a tuple of as many, not {}", targets.size(), given));
    }
    for (std::size_t i = 0; i < targets.size(); ++i) names_[targets[i]] = (*list->items)[i];
    return sequence(Sequence::Kind::tuple, *list->items, node.extent, targets);
  }

  Object evaluate(const Syntax& node) {
    switch (node.kind) {
      case Kind::name: return named(node);
      case Kind::number: return number_from(member_, node);
      case Kind::string: return {node.text};
      case Kind::ellipsis: return {ellipsis};
      case Kind::operation: return operate(member_, node, operands(node));
      case Kind::attribute: return attribute(node);
      case Kind::subscript: return subscripted(node);
      case Kind::call: return called(node);
      case Kind::slice:
        return {slice_of(member_, operand(node.children[0]), operand(node.children[1]), operand(node.children[2]))};
      case Kind::tuple: return sequence(Sequence::Kind::tuple, operands(node), node.extent, names_of(node.children));
      case Kind::list: return sequence(Sequence::Kind::list, operands(node), node.extent, names_of(node.children));
      case Kind::dict: return dict(node);
      case Kind::assignment: return assign(node);
      case Kind::omitted:
      case Kind::keyword:
      case Kind::target: break;
    }
    return {None()};
  }

  void add_results(const Object& result, const std::string& name) {
    const auto* list = result.as<Sequence>();
    if (list == nullptr || is_table(result)) {
      results_.push_back(
          Reading(member_, &result == &values_.back() ? operand(values_.size() - 1) : result, "a result").array());
      result_names_.push_back(name);
      return;
    }
    for (std::size_t i = 0; i < list->items->size(); ++i) {
      const std::string own = i < list->names.size() ? list->names[i] : "";
      add_results((*list->items)[i], own.empty() && !name.empty() ? name + std::to_string(i) : own);
    }
  }

  const Script& script_;
  Extent current_;
  Trace trace_;
  TypeTracer member_;
  std::map<std::string, Object> names_;
  /// By node.
  std::vector<Object> values_;
  std::vector<TypeTracer> results_;
  std::vector<std::string> result_names_;
};

}  // namespace
}  // namespace detail::expression

using namespace detail::expression;

Expression::Expression(std::string text, std::string name)
    : script_(std::make_shared<const Script>(SourceText(std::move(text), std::move(name)))) {}

std::vector<std::string> Expression::arguments() const {
  std::vector<std::string> found;
  std::set<std::string> known;
  for (const Syntax& node : script_->nodes) {
    if (node.kind == Syntax::Kind::name && !node.is_called && !built_in(node.text) && known.insert(node.text).second)
      found.push_back(node.text);
    if (node.kind != Syntax::Kind::assignment) continue;
    for (const std::size_t target : std::span(node.children).subspan(1)) known.insert(script_->nodes[target].text);
  }
  return found;
}

Graph Expression::trace(const std::vector<Input>& inputs) const { return Evaluator(*script_, inputs).run(); }

std::vector<std::string> Expression::functions() {
  std::vector<std::string> all;
  for (const auto& [name, function] : all_functions()) all.push_back(fmt::format("{}({})", name, function.parameters));
  return all;
}

}  // namespace tracefuse
