#include "emit_kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tracefuse::detail::cuda {
namespace {

using loop::Code;
using loop::Instruction;
using loop::Value;

constexpr int access_bytes = 16;
// More would only cost registers.
constexpr int most_items = 4;
// Each has a branch, and NVRTC's time grows with the square of their number.
constexpr int most_wide_accesses = 32;
// A short loop is unrolled to have several loads in flight.
constexpr std::size_t longest_unrolled_body = 24;

std::string literal(const Scalar& value) {
  const std::string_view type = to_string(value.dtype());
  if (!is_float(value.dtype())) {
    const bool is_plain = value.bits() >> 63U == 0;
    return is_plain ? fmt::format("{}({})", type, value.bits()) : fmt::format("{}({:#x}ULL)", type, value.bits());
  }
  if (std::isfinite(value.as<double>())) return fmt::format("{}({:#})", type, value.as<double>());
  return fmt::format("{}(__longlong_as_double({:#x}ULL))", type, value.bits());
}

// An op on floats alone is the function of the same name in CUDA's library.
std::string function_name(Op op, DType dtype) {
  constexpr std::array in_prelude{Op::fmin, Op::fmax, Op::hypot};
  if (info(op).domain != Domain::floats || std::ranges::count(in_prelude, op) > 0)
    return fmt::format("op::{}", info(op).name);
  return fmt::format("{}{}", info(op).name, dtype == DType::float32 ? "f" : "");
}

class Emitter {
 public:
  Emitter(const loop::Kernel& kernel, const PipelinePlan& plan, bool with_comments)
      : kernel_(kernel),
        arguments_(plan),
        first_parameter_(range_word(static_cast<int>(plan.spans.size()))),
        with_comments_(with_comments) {}

  std::string run() && {
    for (int number = 0; number < std::ssize(kernel_.memories); ++number) declare_memory(number);
    line("const Mask on = splat(true);");
    emit_body(kernel_.body);
    line("return 0;");
    return std::move(text_);
  }

 private:
  template <class... Parts>
  void line(fmt::format_string<Parts...> format, Parts&&... parts) {
    text_ += indent_ + fmt::format(format, std::forward<Parts>(parts)...);
    text_ += with_comments_ && node_ != loop::none ? fmt::format("  // %{}\n", node_) : "\n";
  }

  [[nodiscard]] std::string in_lane(Value value) const {
    return fmt::format("v{}{}", value, kernel_[value].is_varying ? "[i]" : "");
  }

  [[nodiscard]] std::string lanes(Value value) const {
    return kernel_[value].is_varying ? fmt::format("v{}", value) : fmt::format("splat(v{})", value);
  }

  [[nodiscard]] std::string on_and(Value mask) const {
    return mask == loop::none ? "on" : fmt::format("both(on, {})", lanes(mask));
  }

  void declare_memory(int number) {
    const loop::Memory& memory = kernel_.memories[number];
    ensure(!memory.counts_bytes && !memory.is_swapped, "items on a GPU are aligned and in native byte order");
    const std::string type = stored_type(memory.dtype);
    const bool is_written = std::ranges::any_of(kernel_.instructions, [&](const Instruction& each) {
      return (each.code == Code::store || each.code == Code::combine) && each.number == number;
    });
    const int position = (memory.is_scratch ? arguments_.slots : arguments_.pointers) + memory.number;
    if (memory.by_value) line("const auto m{} = by_value<{}>(values[{}]);", number, type, position);
    else if (memory.is_scratch) line("auto* const m{} = ({}*)(scratch + values[{}]);", number, type, position);
    else line("auto* const m{} = ({}{}*)values[{}];", number, is_written ? "" : "const ", type, position);
  }

  void emit_body(const std::vector<Value>& body) {
    const int outer = node_;
    for (const Value value : body) {
      node_ = kernel_[value].node;
      emit(kernel_[value], value);
    }
    node_ = outer;
  }

  // `formula` gives lane `i`.
  void define(Value self, const std::string& formula) {
    const Instruction& instruction = kernel_[self];
    if (instruction.is_varying)
      line("Lanes<{0}> v{1}; EACH v{1}[i] = {2};", to_string(instruction.dtype), self, formula);
    else line("{} v{} = {};", to_string(instruction.dtype), self, formula);
  }

  void emit(const Instruction& instruction, Value self) {
    const std::vector<Value>& operands = instruction.operands;
    switch (instruction.code) {
      case Code::constant: define(self, literal(instruction.literal)); break;
      case Code::word:
        define(self, instruction.number < first_parameter_
                         ? fmt::format("words[{}]", instruction.number)
                         : fmt::format("by_value<{}>(values[{}])", to_string(instruction.dtype),
                                       instruction.number - first_parameter_));
        break;
      case Code::report: line("words[{}] = v{};", instruction.number, operands[0]); break;
      case Code::lane: define(self, "lane(i)"); break;
      case Code::compute: define(self, compute(instruction)); break;
      case Code::load: load(instruction, self); break;
      case Code::load_run:
      case Code::run_item: ensure(false, "a grid loads no runs"); break;
      case Code::store: store(instruction); break;
      case Code::combine: combine(instruction); break;
      case Code::append:
        line("append(m{} + v{}, {}, as<{}>({}));", instruction.number, operands[0], on_and(operands[1]),
             stored_type(instruction.dtype), lanes(operands[2]));
        break;
      case Code::allocate: break;  // the executor made room before the launch
      case Code::variable:
      case Code::read: define(self, in_lane(operands[0])); break;
      case Code::write:
        line("{}{} = {};", kernel_[operands[0]].is_varying ? "EACH if (on[i]) " : "", in_lane(operands[0]),
             in_lane(operands[1]));
        break;
      case Code::fold: define(self, fold(instruction.op, operands[0], "on")); break;
      case Code::scan: line("auto v{} = scan({});", self, lanes(operands[0])); break;
      case Code::fail: fail(instruction); break;
      case Code::barrier: line("barrier();"); break;
      case Code::scope:
        nest(with_comments_ ? "{  // " + instruction.comment : "{", instruction);
        line("barrier();");
        break;
      case Code::serial: counted_loop(instruction, self, std::to_string(instruction.number), ""); break;
      case Code::lanes: lanes_loop(instruction, self); break;
      case Code::repeat: repeat(instruction); break;
    }
  }

  [[nodiscard]] std::string compute(const Instruction& instruction) const {
    std::vector<std::string> operands(instruction.operands.size());
    std::ranges::transform(instruction.operands, operands.begin(), [&](Value operand) { return in_lane(operand); });
    const std::string function = instruction.op == Op::cast ? fmt::format("op::cast<{}>", to_string(instruction.dtype))
                                                            : function_name(instruction.op, instruction.dtype);
    return fmt::format("{}({})", function, fmt::join(operands, ", "));
  }

  void load(const Instruction& access, Value self) {
    const std::string base = fmt::format("m{} + v{}", access.number, access.operands[0]);
    const Value mask = access.operands[2];
    if (kernel_.memories[access.number].by_value) {
      define(self, fmt::format("m{}", access.number));
    } else if (access.operands[1] == loop::none) {
      define(self, fmt::format(fmt::runtime(mask == loop::none ? "read({0})" : "v{1} ? read({0}) : 0"), base, mask));
    } else if (kernel_.is_consecutive(access)) {
      line("auto v{} = as<{}>(load({}, {}));", self, to_string(access.dtype), base, on_and(mask));
    } else {
      define(self, fmt::format("on[i]{} ? read({} + {}) : 0", mask == loop::none ? "" : " && " + in_lane(mask), base,
                               in_lane(access.operands[1])));
    }
  }

  void store(const Instruction& access) {
    const std::vector<Value>& operands = access.operands;
    if (operands[1] == loop::none) {
      line("if (thread() == 0) m{}[v{}] = v{};", access.number, operands[0], operands[2]);
    } else if (kernel_.is_consecutive(access)) {
      line("store(m{} + v{}, on, as<{}>({}));", access.number, operands[0], stored_type(access.dtype),
           lanes(operands[2]));
    } else {
      line("EACH if (on[i]) m{}[v{} + {}] = {};", access.number, operands[0], in_lane(operands[1]),
           in_lane(operands[2]));
    }
  }

  // The order of integer additions makes no difference, so they need no turns.
  void combine(const Instruction& access) {
    const std::vector<Value>& operands = access.operands;
    const std::string arguments =
        fmt::format("m{} + v{}, {}, as<{}>({}), {}", access.number, operands[0], lanes(operands[1]),
                    stored_type(access.dtype), lanes(operands[2]), on_and(operands[3]));
    if (access.op == Op::add && is_integer(access.dtype)) line("add_at({});", arguments);
    else line("combine_at({}, {});", arguments, lambda(access.op, access.dtype));
  }

  static std::string lambda(Op op, DType dtype) {
    return fmt::format("[]({0} a, {0} b) {{ return {1}(a, b); }}", to_string(dtype), function_name(op, dtype));
  }

  [[nodiscard]] std::string fold(Op op, Value operand, const std::string& mask) const {
    const DType dtype = kernel_[operand].dtype;
    if (dtype == DType::bool_ && op == Op::add) return fmt::format("count({})", on_and(operand));
    return fmt::format("fold({}, {}, {}, {})", lanes(operand), mask, literal(identity(op, dtype)), lambda(op, dtype));
  }

  // Rows rise with the lanes, so the first lane that fails has the lowest.
  void fail(const Instruction& instruction) {
    const std::string failing = on_and(instruction.operands[0]);
    const Value row = instruction.operands[1];
    const std::string note =
        row == loop::none ? "" : fmt::format("words[failed_row] = {}; ", fold(Op::minimum, row, failing));
    line("if (any({})) {{ {}return {}; }}", failing, note, instruction.number);
  }

  void nest(const std::string& head, const Instruction& instruction, const std::string& mask = "") {
    line("{}", head);
    indent_ += "  ";
    if (!mask.empty()) line("const Mask on = {};", mask);
    emit_body(instruction.body);
    indent_.resize(indent_.size() - 2);
    line("}}");
  }

  // Instructions in a straight line; more than any limit if there is a loop or a meeting of lanes.
  [[nodiscard]] std::size_t straight_length(const Instruction& outer) const {
    std::size_t length = 0;
    for (const Value value : outer.body) {
      const Instruction& each = kernel_[value];
      const bool is_once = each.code == Code::lanes && each.trips() == loop::Trips::exactly_one;
      const bool is_long = has_body(each.code) || is_collective(each.code) ||
                           (each.code == Code::compute && has(each.op, property::libm));
      length += is_once ? straight_length(each) : 1 + (is_long ? longest_unrolled_body : 0);
    }
    return length;
  }

  void counted_loop(const Instruction& instruction, Value self, const std::string& step, const std::string& mask) {
    const bool unrolls = instruction.code == Code::serial && straight_length(instruction) <= longest_unrolled_body;
    line("#pragma unroll {}", unrolls ? 4 : 1);
    nest(fmt::format("for (int64 v{0} = v{1}; v{0} < v{2}; v{0} += {3}) {{", self, instruction.operands[0],
                     instruction.operands[1], step),
         instruction, mask);
  }

  void lanes_loop(const Instruction& instruction, Value self) {
    const std::string mask = fmt::format("first_lanes(v{} - v{})", instruction.operands[1], self);
    if (instruction.trips() != loop::Trips::exactly_one) {
      counted_loop(instruction, self, "lanes", mask);
      return;
    }
    define(self, in_lane(instruction.operands[0]));
    nest("{", instruction, mask);
  }

  void repeat(const Instruction& instruction) {
    const Value goes_on = instruction.operands[0];
    line("#pragma unroll 1");
    if (kernel_[goes_on].is_varying)
      nest(fmt::format("for (Mask going; any_own(going = {});) {{", on_and(goes_on)), instruction, "going");
    else nest(fmt::format("while (v{}) {{", goes_on), instruction);
  }

  const loop::Kernel& kernel_;
  GridArguments arguments_;
  int first_parameter_;
  bool with_comments_;
  int node_ = loop::none;
  std::string indent_ = "    ";
  std::string text_;
};

}  // namespace

std::string stored_type(DType dtype) {
  if (dtype == DType::float16) dtype = DType::uint16;
  return std::string(to_string(dtype == DType::bool_ ? DType::uint8 : component_dtype(dtype)));
}

int items_per_thread(const loop::Kernel& kernel) {
  int widest = 0;
  int accesses = 0;
  for (const Instruction& each : kernel.instructions) {
    // Searches diverge, and a short loop would leave most threads idle.
    if (each.code == Code::repeat || (each.code == Code::lanes && each.trips() != loop::Trips::many)) return 1;
    // Threads take turns in order, but not their items.
    if (each.code == Code::combine && each.op == Op::copy) return 1;
    const bool is_access = each.code == Code::load || each.code == Code::store;
    if (!is_access || !kernel.is_consecutive(each) || kernel.memories[each.number].is_scratch) continue;
    widest = std::max(widest, item_size(each.dtype));
    ++accesses;
  }
  return widest == 0 || accesses > most_wide_accesses ? 1 : std::min(most_items, access_bytes / widest);
}

std::string emit_statements(const loop::Kernel& kernel, const PipelinePlan& plan, bool with_comments) {
  return Emitter(kernel, plan, with_comments).run();
}

}  // namespace tracefuse::detail::cuda
