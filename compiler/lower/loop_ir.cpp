#include "loop_ir.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail::loop {
namespace {

constexpr std::array code_names{"constant", "word",    "lane",   "compute",  "load",     "load_run",
                                "store",    "combine", "append", "allocate", "run_item", "variable",
                                "read",     "write",   "fold",   "scan",     "report",   "fail",
                                "barrier",  "stage",   "serial", "lanes",    "repeat"};

bool uses_memory(Code code) { return code >= Code::load && code <= Code::allocate; }

bool has_value(Code code) {
  constexpr std::array statements{Code::store,  Code::combine, Code::append,  Code::allocate, Code::write,
                                  Code::report, Code::fail,    Code::barrier, Code::scope,    Code::repeat};
  return std::ranges::count(statements, code) == 0;
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), in_scope_(kernel.instructions.size()) {}

  void check_body(const std::vector<Value>& body, bool in_lanes) {
    for (const Value value : body) {
      const Instruction& instruction = kernel_[value];
      for (const Value operand : instruction.operands) {
        if (operand == none) continue;
        ensure(in_scope_.at(operand), "an operand is in scope");
        ensure((kernel_[operand].code == Code::load_run) == (instruction.code == Code::run_item),
               "a run is taken apart");
      }
      check(instruction, in_lanes);
      in_scope_[value] = has_value(instruction.code);
      check_body(instruction.body, in_lanes || instruction.code == Code::lanes);
      in_scope_[value] = has_value(instruction.code) && !has_body(instruction.code);
    }
    for (const Value value : body) in_scope_[value] = false;
  }

 private:
  void check(const Instruction& instruction, bool in_lanes) const {
    const auto operand = [&](std::size_t position) -> const Instruction& {
      return kernel_[instruction.operands.at(position)];
    };
    const auto is_position = [&](std::size_t position) {
      return operand(position).dtype == DType::int64 && !operand(position).is_varying;
    };
    if (uses_memory(instruction.code)) ensure(is_position(0), "a base address is a uniform integer");
    switch (instruction.code) {
      case Code::compute:
        ensure(accepts(instruction.op, operand(0).dtype), "an op takes its operands' dtype");
        ensure(operand(instruction.op == Op::where ? 1 : 0).dtype == operand(instruction.operands.size() - 1).dtype,
               "operands agree in dtype");
        break;
      case Code::load_run: ensure(instruction.is_varying, "each lane has a run of its own"); [[fallthrough]];
      case Code::load: ensure(in_lanes || !instruction.is_varying, "lanes load only inside a loop over lanes"); break;
      case Code::store:
      case Code::combine:
      case Code::append:
        ensure(operand(2).dtype == kernel_.memories.at(instruction.number).dtype, "a store has its memory's dtype");
        ensure(instruction.operands[1] == none ? !operand(2).is_varying : in_lanes,
               "each lane stores to a place of its own");
        break;
      case Code::write:
        ensure(operand(0).code == Code::variable && operand(0).dtype == operand(1).dtype, "a write suits its variable");
        ensure(operand(0).is_varying || !operand(1).is_varying, "a uniform variable stays uniform");
        break;
      case Code::repeat:
        ensure(operand(0).code == Code::variable && operand(0).dtype == DType::bool_,
               "a boolean variable ends a repeat");
        ensure(
            !operand(0).is_varying ||
                std::ranges::none_of(instruction.body, [&](Value each) { return is_collective(kernel_[each].code); }),
            "lanes repeat on their own");
        break;
      case Code::lanes: ensure(!in_lanes, "loops over lanes do not nest"); [[fallthrough]];
      case Code::serial: ensure(is_position(0) && is_position(1), "loop bounds are uniform integers"); break;
      default: break;
    }
  }

  const Kernel& kernel_;
  std::vector<bool> in_scope_;
};

std::string line_of(const Instruction& instruction, Value value) {
  const Code code = instruction.code;
  std::string text;
  if (has_value(code))
    text = fmt::format("v{}: {}{} = ", value, instruction.is_varying ? "varying " : "", to_string(instruction.dtype));
  text += code == Code::compute ? info(instruction.op).name : code_names.at(static_cast<std::size_t>(code));
  if (code == Code::constant) text += fmt::format(" {}", instruction.literal.str());
  if (code == Code::fold || code == Code::combine) text += fmt::format(".{}", info(instruction.op).name);
  if (uses_memory(code)) text += fmt::format(" m{}", instruction.number);
  if (code == Code::word || code == Code::report || code == Code::fail || code == Code::run_item)
    text += fmt::format(" #{}", instruction.number);
  for (const Value operand : instruction.operands) text += operand == none ? " _" : fmt::format(" v{}", operand);
  if (code == Code::serial && instruction.number != 1) text += fmt::format(" step {}", instruction.number);
  if (code == Code::lanes && instruction.trips() != Trips::many)
    text += instruction.trips() == Trips::exactly_one ? " once" : " short";
  return text;
}

void print_body(const Kernel& kernel, const std::vector<Value>& body, const std::string& indent, bool with_comments,
                std::string& text) {
  for (const Value value : body) {
    const Instruction& instruction = kernel[value];
    text += indent + line_of(instruction, value) + (has_body(instruction.code) ? " {" : "");
    if (with_comments && !instruction.comment.empty()) text += "  # " + instruction.comment;
    else if (with_comments && instruction.node != none) text += fmt::format("  # %{}", instruction.node);
    text += "\n";
    if (!has_body(instruction.code)) continue;
    print_body(kernel, instruction.body, indent + "  ", with_comments, text);
    text += indent + "}\n";
  }
}

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check_body(kernel.body, false); }

std::string to_text(const Kernel& kernel, bool with_comments) {
  std::string text;
  int number = 0;
  for (const Memory& memory : kernel.memories) {
    text +=
        fmt::format("  m{}: {} = {} {}{}{}{}\n", number++, to_string(memory.dtype),
                    memory.is_scratch ? "scratch" : "pointer", memory.number, memory.counts_bytes ? " by bytes" : "",
                    memory.is_swapped ? " swapped" : "", memory.by_value ? " by value" : "");
  }
  print_body(kernel, kernel.body, "  ", with_comments, text);
  return text;
}

}  // namespace tracefuse::detail::loop
