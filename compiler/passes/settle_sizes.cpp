#include "settle_sizes.h"

#include <algorithm>
#include <set>

#include "rewriter.h"

namespace tracefuse::detail {
namespace {

std::optional<Size> size_of(const Node& node) {
  if (node.op == Op::size) return node.sizes[0];
  const Scalar* value = node.fill();
  if (value == nullptr || value->dtype() != DType::int64 || value->as<std::int64_t>() < 0) return std::nullopt;
  return value->as<std::int64_t>();
}

// Only dimensions are merged: a count of items keeps its tie to the lists that it counts.
bool define(const Size& symbol, const Size& value, const std::set<std::string>& dimensions, SizeSubstitution& sizes) {
  const std::string* name = symbol.as_symbol();
  if (name == nullptr || !dimensions.contains(*name) || !value.is_nonnegative()) return false;
  if (!std::ranges::all_of(value.symbols(),
                           [&](const std::string& other) { return other != *name && dimensions.contains(other); })) {
    return false;
  }
  for (auto& [other, earlier] : sizes) earlier = earlier.substitute({{*name, value}});
  sizes[*name] = value;
  return true;
}

}  // namespace

Module settle_sizes(const Module& module, const SizeValues& known) {
  std::set<std::string> dimensions;
  for (const Port& port : module.inputs) {
    for (const std::string& name : port.type.symbols()) dimensions.insert(name);
  }
  SizeSubstitution sizes(known.begin(), known.end());
  for (const Guard& guard : module.guards) {
    const Node& node = module[guard.value];
    if (node.op != Op::equal || !guard.expected.as<bool>()) continue;
    const auto left = size_of(module[node.operands[0]]);
    const auto right = size_of(module[node.operands[1]]);
    if (!left || !right) continue;
    const Size a = left->substitute(sizes);
    const Size b = right->substitute(sizes);
    if (!define(b, a, dimensions, sizes)) define(a, b, dimensions, sizes);
  }
  Module result = Rewriter::rewrite(module, {.sizes = std::move(sizes)});
  result.guards.clear();
  return result;
}

}  // namespace tracefuse::detail
