#include "locality.h"

#include <algorithm>

#include "updates.h"

namespace tracefuse::detail {
namespace {

int if_local(bool local) { return local ? 0 : no_axis; }

int first_wide_axis(const Shape& shape) {
  const auto found = std::ranges::find_if(shape, [](const Size& size) { return size != 1; });
  return found == shape.end() ? no_axis : static_cast<int>(found - shape.begin());
}

// The operand's axis that follows `axis` alone, if that leads along no other.
int restrided_axis(const Node& node, const Shape& from, int axis) {
  int found = no_axis;
  for (int source = 0; source < std::ssize(from); ++source) {
    if (node.weight(source, axis) == 0) continue;
    std::int64_t weights = 0;
    for (std::size_t own = 0; own < node.type.shape.size(); ++own) weights += node.weight(source, own);
    if (found != no_axis || weights != 1 || from[source] != node.type.shape[axis]) return no_axis;
    found = source;
  }
  return found;
}

}  // namespace

std::optional<int> Locality::span_of(const Size& size) const { return find_span(partition.spans, size); }

int Locality::base(int span) const {
  while (partition.spans[span].kind == Span::Kind::scaled) span = partition.spans[span].parent;
  return span;
}

bool Locality::is_computed_here(NodeId id) const {
  const Home* home = schedule_.home(id);
  return home != nullptr && home->pipeline == pipeline_;
}

// A size that blocks count is known only once their pipeline has ended.
bool Locality::is_known(const Size& size) const {
  return std::ranges::all_of(size.symbols(), [&](const std::string& name) {
    const auto maker = module_.maker(name);
    const Home* home = maker ? schedule_.home(*maker) : nullptr;
    return home == nullptr || home->pipeline < pipeline_;
  });
}

void Locality::need_value_of(const Size& size) {
  if (!is_known(size)) fits = false;
}

void Locality::need_length(const Size& size, const Node& node) {
  need_value_of(size);
  check_count(size, node);
}

void Locality::check_count(const Size& size, const Node& node) {
  if (size.is_nonnegative() && (size.constant() || size.as_symbol() != nullptr)) return;
  obligations.push_back({.kind = Obligation::Kind::not_negative, .count = at_most(size), .origin = node.origin});
}

// With a bound for each size that blocks count. One that makes more items than this is an overload, and stops there.
Size Locality::at_most(const Size& size) const {
  SizeSubstitution bounds;
  for (const Span& span : partition.spans) {
    if (span.kind != Span::Kind::made) continue;
    const bool is_filter = module_[span.axis].op == Op::filter;
    bounds.emplace(*span.size.as_symbol(), is_filter ? partition.spans[span.parent].size.substitute(bounds)
                                                     : Size(tuning_.most_made_in_block()));
  }
  return size.substitute(bounds);
}

std::optional<int> Locality::scale(int parent, const Size& size) {
  if (const auto existing = span_of(size)) return base(*existing) == base(parent) ? existing : std::nullopt;
  const auto factor = Size::exact_divide(size, partition.spans[parent].size);
  if (!factor || !is_known(*factor)) return std::nullopt;
  partition.spans.push_back({Span::Kind::scaled, size, parent, *factor, 0, partition.spans[parent].block_relative});
  return static_cast<int>(partition.spans.size()) - 1;
}

bool Locality::adopt(NodeId axis) {
  if (partition.local.contains(axis)) return true;
  const Node& node = module_[axis];
  const auto rows = span_of(node.type.rows());
  if (!rows || is_computed_here(axis)) return false;
  if (node.op == Op::regular || node.type.target == 0) {
    if (!scale(*rows, node.type.target)) return false;
  } else {
    if (span_of(node.type.target) || !schedule_.machine.follows_lists) return false;
    partition.spans.push_back({Span::Kind::listed, node.type.target, *rows, 1, axis});
  }
  partition.local.insert(axis);
  return true;
}

bool Locality::is_local(NodeId index) const { return partition.local.contains(index); }

void Locality::read(NodeId id, int axis, bool same_position) {
  if (!visited_.emplace(id, axis, same_position).second) return;
  if (schedule_.is_stored[id]) read_stored(id, axis, same_position);
  else compute(id, axis, same_position);
}

void Locality::read_stored(NodeId id, int axis, bool same_position) {
  reads.insert(id);
  const Home* home = schedule_.home(id);
  const Shape& shape = module_.type(id).shape;
  for (int each = 0; each < std::ssize(shape); ++each) {
    if (each != axis) need_value_of(shape[each]);
  }
  if (home == nullptr) return;
  earliest_pipeline = std::max(earliest_pipeline, home->pipeline);
  if (home->pipeline != pipeline_) return;

  is_connected = true;
  if (axis == no_axis || axis != home->block_axis) fits = false;
  if (module_[id].op == Op::match_lists && !partition.local.contains(id)) fits = false;
  const bool is_in_register = same_position && module_[id].op != Op::reduce && !schedule_.loops_over_lists[id];
  earliest_stage = std::max(earliest_stage, home->stage + (is_in_register ? 0 : 1));
}

void Locality::compute(NodeId id, int axis, bool same_position) {
  const Node& node = module_[id];
  for (int each = 0; each < std::ssize(node.type.shape); ++each) {
    if (each != axis) need_length(node.type.shape[each], node);
  }
  if (!has(node.op, property::elementwise)) check_count(product(node.type.shape), node);
  for (const Size& size : node.sizes) need_value_of(size);
  for (Obligation& obligation : detail::obligations(module_, node)) {
    for (const Size& size : {obligation.left, obligation.right, obligation.count}) need_value_of(size);
    obligations.push_back(std::move(obligation));
  }

  const std::vector<NodeId>& operands = node.operands;
  if (has(node.op, property::view)) {
    read_view(node, axis);
  } else if (node.op == Op::gather) {
    read(operands[1], if_local(axis == 0));
    read(operands[0], axis == 0 ? if_local(is_local(operands[1])) : axis);
    if (axis == 0 && is_local(operands[0]) && is_local(operands[1])) partition.local.insert(id);
  } else if (node.type.is_index()) {
    if (read_index_formula(node, axis == 0)) partition.local.insert(id);
  } else if (node.op == Op::local_index) {
    read(operands[1], axis);
    read(operands[0], if_local(axis == 0 && is_local(operands[1])));
  } else if (node.op == Op::arange) {
    need_value_of(node.type.rows());
  } else if (node.op == Op::update) {
    read(operands[0], axis, same_position);
    read(operands[1], axis != no_axis && covers_axis(module_, node, axis) ? axis : no_axis);
  } else if (node.op == Op::search) {
    read(operands[0], no_axis);
    read(operands[1], axis, same_position);
  } else if (node.op == Op::reduce) {
    for (const std::int64_t reduced : node.integers) axis += static_cast<int>(reduced <= axis);
    read(operands[0], axis);
  } else {
    for (const NodeId operand : operands) read(operand, axis, same_position);
  }
}

int Locality::reshaped_axis(const Shape& from, const Shape& to, int axis) {
  const int source = first_wide_axis(from);
  const auto span = span_of(to[axis]);
  if (!span || source == no_axis || axis != first_wide_axis(to)) return no_axis;
  return scale(*span, from[source]) ? source : no_axis;
}

void Locality::read_view(const Node& node, int axis) {
  const Shape& from = module_.type(node.operands[0]).shape;
  const Shape& to = node.type.shape;
  int source = axis;
  if (axis != no_axis && node.op == Op::transpose) {
    source = static_cast<int>(node.integers[axis]);
  } else if (axis != no_axis && node.op == Op::reshape) {
    source = reshaped_axis(from, to, axis);
  } else if (axis != no_axis && node.op == Op::restride) {
    source = restrided_axis(node, from, axis);
  } else if (axis != no_axis) {
    source = axis - static_cast<int>(to.size() - from.size());
    const bool moves = node.op == Op::slice && (node.sizes[axis] != 0 || node.integers[axis] != 1);
    if (source < 0 || moves || from[source] != to[axis]) source = no_axis;
  }
  read(node.operands[0], source);
}

void Locality::read_whole(const Node& node) {
  for (const NodeId operand : node.operands) read(operand, no_axis);
}

bool Locality::read_lists(NodeId axis, bool wanted) {
  const bool follows = wanted && adopt(axis);
  read(axis, if_local(follows));
  return follows;
}

bool Locality::read_index_formula(const Node& node, bool is_cut) {
  const std::vector<NodeId>& operands = node.operands;
  switch (node.op) {
    case Op::positions: return is_cut;
    case Op::as_index:
      need_length(node.type.target, node);
      read(operands[0], if_local(is_cut));
      return false;
    case Op::pick:
      read(operands[1], if_local(is_cut));
      read(operands[2], if_local(is_cut));
      return read_lists(operands[0], is_cut && is_local(operands[1]));
    case Op::members: return read_lists(operands[1], read_lists(operands[0], is_cut));
    case Op::sliced_items: return read_lists(operands[1], read_sliced_rows(node, 2, read_lists(operands[0], is_cut)));
    default: return read_lists(operands[0], is_cut);
  }
}

void Locality::add_dense(NodeId root, int axis) {
  const Node& node = module_[root];
  if (schedule_.methods[root] != Method::fused) {
    read_whole(node);
    std::ranges::move(detail::obligations(module_, node), std::back_inserter(obligations));
  } else if (node.op == Op::reduce) {
    read(node.operands[0], axis, true);
  } else {
    compute(root, axis, true);
  }
}

// The old rows, and what is said of each, stand from `first` on. True if those rows are the block's.
bool Locality::read_sliced_rows(const Node& node, std::size_t first, bool is_cut) {
  for (const NodeId operand : std::span(node.operands).subspan(first)) read(operand, if_local(is_cut));
  return is_cut && is_local(node.operands[first]);
}

void Locality::add_ragged(NodeId root) {
  const Node& node = module_[root];
  const std::vector<NodeId>& operands = node.operands;
  const bool follows_lists = schedule_.machine.follows_lists;
  if (!follows_lists && (node.op == Op::reduce_lists || has(node.op, property::per_item))) {
    read_whole(node);
    return;
  }
  // The block's rows of an axis are read even where their items are not the block's.
  const auto read_rows = [&](NodeId axis) {
    read(axis, 0);
    return adopt(axis);
  };
  if (has(node.op, property::per_item) && !read_rows(operands[0])) fits = false;
  bool local = true;
  switch (node.op) {
    case Op::offsets:
    case Op::regular:
      for (const Size& size : node.sizes) need_length(size, node);
      check_count(node.type.target, node);
      local = adopt(root);
      break;
    case Op::lists:
    case Op::filter:
    case Op::combinations: read(operands[0], 0); break;
    case Op::slice_lists: read(operands[0], if_local(read_sliced_rows(node, 1, true))); break;
    case Op::sliced_items:
      local = read_sliced_rows(node, 2, true);
      read(operands[1], if_local(local));
      local = local && adopt(operands[1]);
      break;
    case Op::members:
    case Op::match_lists: local = read_rows(operands[1]); break;
    case Op::sort_lists:
    case Op::scan_lists: read(operands[1], 0); break;
    case Op::nest:
      local = read_rows(operands[0]);
      read(operands[1], if_local(local));
      local = local && adopt(operands[1]);
      break;
    case Op::reduce_lists: read(operands[0], if_local(read_rows(operands[1]))); break;
    case Op::reduce_at:
      need_value_of(node.type.rows());
      for (const NodeId operand : operands) read(operand, 0);
      break;
    default: break;
  }
  // Only a filter has a bound on its items, by which a grid can size its scratch.
  if (!follows_lists && has(node.op, property::makes_size) && node.op != Op::filter) local = false;
  if (local) partition.local.insert(root);
  if (const auto rows = span_of(node.type.rows()); rows && has(node.op, property::makes_size)) {
    partition.spans.push_back({Span::Kind::made, node.type.target, *rows, 1, root, true});
  }
}

}  // namespace tracefuse::detail
