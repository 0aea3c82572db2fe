// Type rules hold for each node as it is appended. This checks what spans nodes: symbols, ports and guards.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tracefuse/ir/graph.h"

namespace tracefuse::detail {
namespace {

class Verifier {
 public:
  explicit Verifier(const Module& module) : module_(module), bound_(module.size()) {}

  void run() {
    for (const Port& port : module_.inputs) check_port(port, true);
    for (const Port& port : module_.inputs) check_symbols_of(port);
    for (NodeId id = 0; id < module_.size(); ++id) check_node(id);
    for (const Port& port : module_.outputs) {
      check_port(port, false);
      check_symbols_of(port);
      if (port.target) check_write(port);
    }
    check_guards();
    if (has_loops_) find_scopes(module_);
  }

 private:
  [[noreturn]] static void refuse(const std::string& problem) { throw ValueError("invalid graph: " + problem); }

  // Their own value is never computed.
  [[nodiscard]] bool has_only_results(NodeId id) const {
    return module_[id].op == Op::call || module_[id].op == Op::loop || module_[id].op == Op::branch;
  }

  void check_port(const Port& port, bool is_input) {
    port_ = &port;
    is_input_ = is_input;
    next_ = 0;
    if (port.parts.size() != count_parts(port.type)) refuse(fmt::format("{} has the wrong number of parts", port.name));
    if (is_input) define_dimensions(port.type);
    if (port.type.kind() != Kind::awkward) {
      expect({port.type.dtype(), port.type.shape()});
    } else if (port.type.form() == Type::Form::regular) {
      check_content(port.type.content(), {port.type.size()});
    } else if (!is_input && port.type.form() == Type::Form::option &&
               port.type.content().form() == Type::Form::number) {
      check_content(port.type, {});
    } else {
      refuse(fmt::format("{} needs a length before {}", port.name, port.type.str()));
    }
  }

  void define_dimensions(const Type& type) {
    if (const std::string* name = type.size().as_symbol()) symbols_.insert(*name);
    for (const Type& content : type.contents()) define_dimensions(content);
  }

  void check_content(const Type& type, const Shape& length) {
    switch (type.form()) {
      case Type::Form::number: expect({type.dtype(), length}); return;
      case Type::Form::regular: check_content(type.content(), {length[0] * type.size()}); return;
      case Type::Form::option: expect({DType::bool_, length}); break;
      case Type::Form::record: break;
      case Type::Form::opaque: expect({DType::int64, length}); return;
      case Type::Form::var: {
        const Size items = module_.type(part()).target;
        if (is_input_ && (items.as_symbol() == nullptr || !symbols_.insert(*items.as_symbol()).second)) {
          refuse(fmt::format("the lists of {} need a symbol of their own", port_->name));
        }
        expect(ValueType::axis(length[0], items));
        check_content(type.content(), {items});
        return;
      }
    }
    for (const Type& content : type.contents()) check_content(content, length);
  }

  [[nodiscard]] NodeId part() const {
    if (port_->parts[next_] >= module_.size()) refuse(fmt::format("a part of {} is not defined", port_->name));
    return port_->parts[next_];
  }

  void expect(const ValueType& type) {
    const NodeId id = part();
    if (module_.type(id) != type || has_only_results(id)) {
      refuse(fmt::format("{} needs {} where %{} is {}", port_->name, type.str(), id, module_.type(id).str()));
    }
    if (is_input_) {
      const NodeId buffer = module_.storage(id);
      if (module_[buffer].op != Op::input || bound_[buffer]) refuse(fmt::format("%{} is not an input of its own", id));
      bound_[buffer] = bound_[id] = true;
    }
    ++next_;
  }

  void check_symbols_of(const Port& port) const {
    for (const std::string& name : port.type.symbols()) {
      if (!symbols_.contains(name)) refuse(fmt::format("no input dimension gives the size {} of {}", name, port.name));
    }
  }

  void check_write(const Port& port) {
    const Type* argument = *port.target < module_.inputs.size() ? &module_.inputs[*port.target].type : nullptr;
    if (argument == nullptr || argument->kind() != Kind::numpy || *argument != port.type ||
        !written_.insert(*port.target).second) {
      refuse(fmt::format("{} must replace a dense input of its own type, which no other output does", port.name));
    }
  }

  void check_node(NodeId id) {
    const Node& node = module_[id];
    has_loops_ = has_loops_ || node.op == Op::carried;
    if (node.op != Op::result &&
        std::ranges::any_of(node.operands, [&](NodeId each) { return has_only_results(each); }))
      refuse(fmt::format("%{} reads a call, a loop or a branch, and not a result of it", id));
    if ((node.op == Op::input || node.op == Op::offsets) && !bound_[id])
      refuse(fmt::format("%{} belongs to no input", id));
    if (has(node.op, property::makes_size) && !symbols_.insert(*node.type.target.as_symbol()).second) {
      refuse(fmt::format("%{} defines {} again", id, node.type.target.str()));
    }
    for (const std::string& name : node.symbols()) {
      if (!symbols_.contains(name)) refuse(fmt::format("%{} uses the size {} before it is defined", id, name));
    }
  }

  void check_guards() const {
    std::vector<NodeId> roots;
    for (const Guard& guard : module_.guards) {
      if (guard.value >= module_.size() || module_.type(guard.value) != ValueType{guard.expected.dtype()}) {
        refuse("a guard needs a single number of the dtype that it expects");
      }
      roots.push_back(guard.value);
    }
    const std::vector<bool> guarded = module_.reachable(roots);
    for (NodeId id = 0; id < module_.size(); ++id) {
      const Node& node = module_[id];
      const bool simple = (node.op <= Op::size || has(node.op, property::elementwise)) && !is_complex(node.type.dtype);
      if (guarded[id] && !(simple && node.type.shape.empty()))
        refuse(fmt::format("a guard depends on the array %{}", id));
    }
  }

  const Module& module_;
  std::vector<bool> bound_;
  std::set<std::string> symbols_;
  std::set<std::size_t> written_;
  bool has_loops_ = false;
  const Port* port_ = nullptr;
  bool is_input_ = false;
  std::size_t next_ = 0;
};

}  // namespace

void verify(const Module& module) { Verifier(module).run(); }

}  // namespace tracefuse::detail
