#include "tracefuse/runtime/binding.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "offsets.h"
#include "tracefuse/ir/evaluate.h"

namespace tracefuse::detail {
namespace {

using Form = Type::Form;

/// A dimension that is an expression, compared once every symbol has a value.
struct LateCheck {
  const Port* port;
  Size size;
  std::int64_t actual;
};

class ArgumentBinder {
 public:
  ArgumentBinder(const Module& module, std::size_t input, const Array& array, const std::vector<bool>& needed,
                 Binding& binding, std::vector<LateCheck>& late)
      : module_(module),
        port_(module.inputs[input]),
        array_(array),
        needed_(needed),
        sizes_(binding.sizes),
        bound_(binding.parts.emplace_back(port_.parts.size())),
        late_(late) {}

  void run() {
    const Type& wanted = port_.type;
    // A type that names no device takes an array on any.
    const bool is_pinned = !wanted.device().is_host() || wanted.kind() == Kind::python;
    if (is_pinned && wanted.device() != array_.type().device()) mismatch();
    if (wanted.kind() == Kind::python) {
      bind_python_scalar();
    } else if (wanted.kind() == Kind::numpy) {
      bind_dense();
    } else {
      if (array_.type().form() != Form::regular) mismatch();
      const std::int64_t length = bind_size(wanted.size(), array_.type().size());
      bind_content(wanted.content(), array_.type().content(), {0, 0}, {0, length});
    }
  }

 private:
  /// Positions in the port's parts and in the array's.
  struct Parts {
    std::size_t wanted;
    std::size_t given;
  };

  /// Some items, and the lists that they are in, with `width` of them for each of those lists' items.
  struct Items {
    std::int64_t first;
    std::int64_t length;
    const Buffer* offsets = nullptr;
    std::int64_t width = 1;
  };

  [[noreturn]] void mismatch() const {
    throw TypeError(fmt::format("argument {} is {}, but the program takes {}", port_.name, array_.type().declaration(),
                                port_.type.declaration()));
  }

  [[noreturn]] void invalid(const std::string& problem) const {
    throw ValueError(fmt::format("argument {}: {}", port_.name, problem));
  }

  std::int64_t bind_size(const Size& wanted, const Size& given) {
    const std::int64_t actual = given.constant().value_or(-1);
    if (actual < 0) invalid("its type has a size that is not a number");
    if (const std::string* name = wanted.as_symbol()) {
      const std::int64_t earlier = sizes_.try_emplace(*name, actual).first->second;
      if (earlier != actual)
        invalid(fmt::format("{} is {} here and {} in an earlier dimension", *name, actual, earlier));
    } else if (wanted != actual) {
      late_.push_back({&port_, wanted, actual});
    }
    return actual;
  }

  void bind_python_scalar() {
    if (array_.type().form() != Form::number) mismatch();
    const Buffer& given = array_.parts()[0];
    if (given.dtype == port_.type.dtype() && !given.swapped) {
      bound_[0] = given;
      return;
    }
    // A narrower number is accepted where its value survives.
    const Scalar value = item_at(given, 0);
    const Scalar widened = value.cast(port_.type.dtype());
    if (widened.cast(given.dtype) != value || (widened.as<double>() < 0) != (value.as<double>() < 0)) mismatch();
    bound_[0] = Array(widened).parts()[0];
  }

  void bind_dense() {
    const Type* wanted = &port_.type;
    const Type* given = &array_.type();
    std::vector<std::int64_t> shape;
    for (; wanted->form() == Form::regular && given->form() == Form::regular; given = &given->content()) {
      shape.push_back(bind_size(wanted->size(), given->size()));
      wanted = &wanted->content();
    }
    if (wanted->form() != Form::number || given->form() != Form::number) mismatch();
    const Buffer& values = array_.parts()[0];
    if (values.dtype != wanted->dtype()) mismatch();
    bound_[0] = values.shape == shape ? values : reshaped(values, shape);
  }

  [[noreturn]] void bad_offsets(const Buffer& offsets, std::int64_t end) const {
    const std::int64_t row = first_bad_row(offsets, end).value_or(std::max<std::int64_t>(offsets.count() - 2, 0));
    invalid(fmt::format("offsets decrease or overrun at row {}", row));
  }

  [[nodiscard]] Buffer cut(std::size_t part, const Items& items, std::int64_t extra = 0) const {
    const Buffer& given = array_.parts()[part];
    const Buffer flat = given.shape.size() == 1 ? given : reshaped(given, {given.count()});
    if (const std::int64_t present = flat.shape[0] - extra; items.length > present - items.first) {
      if (items.offsets != nullptr) bad_offsets(*items.offsets, present / std::max<std::int64_t>(items.width, 1));
      invalid(fmt::format("it has {} items, but a buffer holds only {}", items.first + items.length, present));
    }
    return subrange(flat, items.first, items.length + extra);
  }

  void bind_content(const Type& wanted, const Type& given, Parts at, const Items& items) {
    if (wanted.form() != given.form()) mismatch();
    const Parts inside{at.wanted + 1, at.given + 1};
    switch (wanted.form()) {
      case Form::opaque:
        if (wanted.name() != given.name()) mismatch();
        bind_numbers(at, DType::int64, items);
        return;
      case Form::number:
        if (wanted.dtype() != given.dtype()) mismatch();
        bind_numbers(at, wanted.dtype(), items);
        return;
      case Form::option:
        bind_numbers(at, DType::bool_, items);
        bind_content(wanted.content(), given.content(), inside, items);
        return;
      case Form::regular: {
        const auto times = [size = Size(bind_size(wanted.size(), given.size()))](std::int64_t count) {
          return (size * count).constant_term();
        };
        bind_content(wanted.content(), given.content(), at,
                     {times(items.first), times(items.length), items.offsets, times(items.width)});
        return;
      }
      case Form::record: bind_record(wanted, given, at, items); return;
      case Form::var: break;
    }
    Items content{0, 0};
    if (needed_[at.wanted]) {
      const Buffer& offsets = bound_[at.wanted] = cut(at.given, items, 1);
      if (!is_integer(offsets.dtype)) invalid("its offsets are not integers");
      const std::int64_t start = integer_at(offsets, 0);
      const std::int64_t stop = integer_at(offsets, items.length);
      if (start < 0 || stop < start) bad_offsets(offsets, std::numeric_limits<std::int64_t>::max());
      content = {start, stop - start, &offsets};
      sizes_[*module_.type(port_.parts[at.wanted]).target.as_symbol()] = content.length;
    }
    bind_content(wanted.content(), given.content(), inside, content);
  }

  void bind_numbers(Parts at, DType dtype, const Items& items) {
    if (!needed_[at.wanted]) return;
    if (array_.parts()[at.given].dtype != dtype) invalid("a buffer does not have the dtype that its type says");
    bound_[at.wanted] = cut(at.given, items);
  }

  // Fields match by name: their order, and fields that the program does not know, do not matter.
  void bind_record(const Type& wanted, const Type& given, Parts at, const Items& items) {
    std::vector<std::size_t> starts{at.given};
    for (const Type& content : given.contents()) starts.push_back(starts.back() + count_parts(content));
    for (std::size_t i = 0; i < wanted.contents().size(); ++i) {
      const std::string name = wanted.field(i);
      std::size_t j = i < given.contents().size() && given.field(i) == name ? i : 0;
      while (j < given.contents().size() && given.field(j) != name) ++j;
      if (j == given.contents().size()) mismatch();
      bind_content(wanted.contents()[i], given.contents()[j], {at.wanted, starts[j]}, items);
      at.wanted += count_parts(wanted.contents()[i]);
    }
  }

  const Module& module_;
  const Port& port_;
  const Array& array_;
  const std::vector<bool>& needed_;
  SizeValues& sizes_;
  std::vector<Buffer>& bound_;
  std::vector<LateCheck>& late_;
};

// What a trace that writes has assumed of the arguments' memory.
std::optional<Failure> failed_write(const Module& module, const Binding& binding) {
  for (std::size_t i = 0; i < module.inputs.size(); ++i) {
    if (module.inputs[i].is_row_major && !binding.parts[i][0].is_contiguous()) {
      return Failure{ErrorKind::guard, fmt::format("the program writes through a reshape, so argument {} must be "
                                                   "contiguous in row-major order, as when it was traced",
                                                   module.inputs[i].name)};
    }
  }
  for (const Port& port : module.outputs) {
    if (!port.target) continue;
    const Buffer& written = binding.parts[*port.target][0];
    const std::string& name = module.inputs[*port.target].name;
    if (written.is_read_only) throw ValueError(fmt::format("the program writes argument {}, which is read-only", name));
    if (!written.device.is_host() && !written.is_contiguous())
      throw UnsupportedError(fmt::format("argument {} is written on a GPU, where it must be contiguous", name));
    if (may_overlap_itself(written))
      throw UnsupportedError(fmt::format("argument {} is written, but its items share memory; pass a copy", name));
    for (std::size_t i = 0; i < module.inputs.size(); ++i) {
      const auto overlaps = [&](const Buffer& part) { return may_overlap(written, part); };
      if (i != *port.target && std::ranges::any_of(binding.parts[i], overlaps)) {
        return Failure{ErrorKind::guard, fmt::format("the program writes argument {}, which shares memory with {}; "
                                                     "pass a copy of one of them",
                                                     name, module.inputs[i].name)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Binder::Binder(const Graph& graph) : graph_(graph), needed_(needed_parts(graph.module())) {
  const Module& module = graph.module();
  std::vector<NodeId> roots(module.guards.size());
  std::ranges::transform(module.guards, roots.begin(), &Guard::value);
  is_guarded_ = module.reachable(roots);
  for (NodeId id = 0; id < module.size(); ++id) {
    if (is_guarded_[id] && module[id].op != Op::input) guarded_nodes_.push_back(id);
  }
}

Binding Binder::bind(std::span<const Array> arguments) const {
  const Module& module = graph_.module();
  if (arguments.size() != module.inputs.size()) {
    throw TypeError(fmt::format("the program takes {} arguments, not {}", module.inputs.size(), arguments.size()));
  }
  Binding binding;
  binding.parts.reserve(arguments.size());
  std::vector<LateCheck> late;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    ArgumentBinder(module, i, arguments[i], needed_[i], binding, late).run();
    binding.devices.push_back(arguments[i].type().device());
  }
  for (const auto& [port, size, actual] : late) {
    if (size.evaluate(binding.sizes) == actual) continue;
    throw ValueError(fmt::format("argument {} has a dimension of {} where the program takes {}, in {}", port->name,
                                 actual, size.str(), port->type.str()));
  }
  return binding;
}

bool Binder::guards_values() const { return std::ranges::count(is_guarded_, true) > std::ssize(guarded_nodes_); }

std::optional<Failure> Binder::failed_guard(const Binding& binding) const {
  const Module& module = graph_.module();
  if (auto failure = failed_write(module, binding)) return failure;
  const Guard* guard =
      failed_guard(binding.sizes, [&](std::size_t input) { return item_at(binding.parts[input][0], 0); });
  if (guard == nullptr) return std::nullopt;
  const std::string& message = guard->failure.message;
  return Failure{guard->failure.kind, guard->origin ? guard->origin->describe(message) : message};
}

const Guard* Binder::failed_guard(const SizeValues& sizes, const std::function<Scalar(std::size_t)>& number) const {
  const Module& module = graph_.module();
  if (module.guards.empty()) return nullptr;
  std::vector<std::optional<Scalar>> known(module.size());
  for (std::size_t i = 0; i < module.inputs.size(); ++i) {
    if (module.inputs[i].type.form() == Form::number && is_guarded_[module.inputs[i].parts[0]])
      known[module.inputs[i].parts[0]] = number(i);
  }
  for (const NodeId id : guarded_nodes_) known[id] = evaluate(module[id], known, sizes);
  const auto failed =
      std::ranges::find_if(module.guards, [&](const Guard& guard) { return known[guard.value] != guard.expected; });
  return failed == module.guards.end() ? nullptr : &*failed;
}

}  // namespace tracefuse::detail
