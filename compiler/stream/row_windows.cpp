// `events[a:b]` is traced as gathers by a slice of the rows' positions. Where nothing reaches the input in another way,
// the input can be those rows alone, and the slice takes them all.

#include <algorithm>
#include <set>

#include "feeds.h"
#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

class RowWindow {
 public:
  RowWindow(const Module& module, const Port& port) : module_(module), port_(port), length_(port.type.size()) {
    for (const NodeId part : port.parts) {
      own_.insert({part, module.storage(part)});
      if (module.type(part).is_axis()) items_.insert(*module.type(part).target.as_symbol());
    }
  }

  /// The rows that are used, if they are one range.
  std::optional<Interval> find() {
    if (length_.as_symbol() == nullptr) return std::nullopt;
    for (NodeId id = 0; id < module_.size(); ++id) {
      if (!own_.contains(id) && !allows(id)) return std::nullopt;
    }
    const bool is_returned = std::ranges::any_of(module_.outputs, [&](const Port& port) {
      return std::ranges::any_of(port.parts, [&](NodeId part) { return spans_input(part); }) ||
             std::ranges::any_of(port.type.shape(), [&](const Size& size) { return spans_input(size); });
    });
    return is_returned ? std::nullopt : rows_;
  }

  void narrow(FedModule& fed, std::size_t input) const {
    Module result;
    const SizeSubstitution shorter{{*length_.as_symbol(), rows_->count}};
    for (NodeId id = 0; id < module_.size(); ++id) {
      Node node = module_[id];
      for (Size& size : node.type.shape) {
        if (own_.contains(id) || spans_input(size)) size = size.substitute(shorter);
      }
      if (slices_.contains(id)) {
        std::ranges::move(obligations(module_, module_[id]), std::back_inserter(fed.obligations));
        node.sizes.back() = 0;
      }
      result.append(std::move(node));
    }
    result.inputs = module_.inputs;
    result.outputs = module_.outputs;
    result.inputs[input].type = with_length(port_.type, rows_->count);
    fed.feeds[input].window = {*rows_};
    fed.module = std::move(result);
  }

 private:
  [[nodiscard]] bool counts_items(const Size& size) const {
    return std::ranges::any_of(size.symbols(), [&](const std::string& name) { return items_.contains(name); });
  }

  [[nodiscard]] bool spans_input(const Size& size) const {
    return counts_items(size) || (size != 0 && Size::exact_divide(size, length_).value_or(length_).constant());
  }

  [[nodiscard]] bool spans_input(NodeId id) const {
    return std::ranges::any_of(module_.type(id).shape, [&](const Size& size) { return spans_input(size); });
  }

  bool allows(NodeId id) {
    const Node& node = module_[id];
    if (std::ranges::any_of(node.sizes, [&](const Size& size) { return counts_items(size); })) return false;
    if (spans_input(id)) return keeps_rows_apart(node);
    if (node.op == Op::as_index) return !spans_input(node.type.target);
    if (std::ranges::none_of(node.operands, [&](NodeId operand) { return spans_input(operand); })) return true;
    if (node.op == Op::slice) return note_slice(id);
    // By an index that comes from the slice, since nothing else that is allowed makes one.
    const bool follows_index = node.op == Op::slice_lists || node.op == Op::sliced_items || node.op == Op::pick;
    return follows_index || (node.op == Op::gather && spans_input(module_.type(node.operands[0]).rows()));
  }

  [[nodiscard]] bool keeps_rows_apart(const Node& node) const {
    const Shape& shape = node.type.shape;
    const auto first = std::ranges::find_if(shape, [](const Size& size) { return size != 1; });
    if (std::any_of(first + 1, shape.end(), [&](const Size& size) { return spans_input(size); })) return false;
    if (node.op == Op::reshape) return spans_input(node.operands[0]);
    if (node.op == Op::broadcast) return module_.type(node.operands[0]).shape.empty();
    return node.op == Op::positions || node.op == Op::counts || node.fill() != nullptr ||
           (has(node.op, property::elementwise) && node.op != Op::check);
  }

  bool note_slice(NodeId id) {
    const Node& node = module_[id];
    const ValueType& from = module_.type(node.operands[0]);
    const Interval rows{node.sizes.back(), node.type.shape.back()};
    if (from.shape.back() != length_ || product(from.shape) != length_ || node.integers.back() != 1 ||
        !is_known_at_call(module_, rows.start) || !is_known_at_call(module_, rows.count) ||
        rows_.value_or(rows) != rows)
      return false;
    rows_ = rows;
    slices_.insert(id);
    return true;
  }

  const Module& module_;
  const Port& port_;
  Size length_;
  std::set<NodeId> own_;
  std::set<std::string> items_;
  std::set<NodeId> slices_;
  std::optional<Interval> rows_;
};

}  // namespace

FedModule with_row_windows(FedModule fed) {
  for (std::size_t i = 0; i < fed.feeds.size(); ++i) {
    if (!fed.feeds[i].is_lazy || fed.module.inputs[i].type.kind() != Kind::awkward) continue;
    if (RowWindow window(fed.module, fed.module.inputs[i]); window.find()) window.narrow(fed, i);
  }
  return fed;
}

}  // namespace tracefuse::detail
