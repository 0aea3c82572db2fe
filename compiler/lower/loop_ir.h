#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tracefuse/ir/op.h"
#include "tracefuse/ir/scalar.h"

// The loop IR: structured SSA for one block of a pipeline. A group of lanes runs it in step, and a value is either
// uniform or has a value in each lane. It never says how many lanes there are, or what they are made of.
namespace tracefuse::detail::loop {

using Value = int;
constexpr Value none = -1;

enum class Code : std::uint8_t {
  constant,
  /// The run-time argument `number`.
  word,
  /// 0 in the first lane, 1 in the next, and so on.
  lane,
  /// The elementwise `op` of its operands.
  compute,
  /// (base, offset?, mask?) of memory `number`. Lanes that are off read nothing and give zero.
  load,
  /// (base, offset?, value)
  store,
  /// (base, keep, value): stores the lanes that `keep`, packed together. May overwrite as many items as there are
  /// lanes.
  append,
  /// (count): makes room in the scratch memory `number`.
  allocate,
  /// (initial value)
  variable,
  /// (variable)
  read,
  /// (variable, value)
  write,
  /// Combines the lanes that are on with `op`. Adding booleans counts them.
  fold,
  /// The sum of each lane and those before it.
  scan,
  /// (value): sets the word `number` for the executor.
  report,
  /// (condition, row?): ends the kernel with failure site `number`, naming the row of the first lane that fails.
  fail,
  /// One stage.
  scope,
  /// (begin, end): a uniform loop in steps of `number`. Its value is the position.
  serial,
  /// (begin, end): deals positions to the lanes, and turns off those past the end. Its value is the first lane's
  /// position. `number` is 1 where one trip is usual. These loops do not nest.
  lanes,
};

struct Instruction {
  Code code = Code::constant;
  DType dtype = DType::int64;
  std::vector<Value> operands{};
  int number = 0;
  Op op = Op::copy;
  Scalar literal{};
  bool is_varying = false;
  std::vector<Value> body{};
  /// For readers only: it is no part of the kernel's identity.
  std::string comment{};
};

struct Memory {
  DType dtype = DType::int64;
  /// A pointer argument's position, or a scratch slot.
  int number = 0;
  bool is_scratch = false;
  /// Whether addresses count bytes instead of items.
  bool counts_bytes = false;
  bool is_swapped = false;

  friend bool operator==(const Memory&, const Memory&) = default;
};

struct Kernel {
  std::vector<Memory> memories;
  std::vector<Instruction> instructions;
  std::vector<Value> body;

  [[nodiscard]] const Instruction& operator[](Value value) const { return instructions.at(value); }
};

/// Throws InternalError unless every value is in scope, and of the dtype and uniformity that its use needs.
void verify(const Kernel& kernel);
std::string to_text(const Kernel& kernel, bool with_comments);

}  // namespace tracefuse::detail::loop
