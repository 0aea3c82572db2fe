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
constexpr int run_length = 4;

enum class Code : std::uint8_t {
  constant,
  /// The run-time argument `number`. A narrower one is in the word's first bytes.
  word,
  /// 0 in the first lane, 1 in the next, and so on.
  lane,
  /// The elementwise `op` of its operands.
  compute,
  /// (base, offset?, mask?) of memory `number`. Where the mask is off, nothing is read and it gives zero.
  load,
  /// (base, offset): `run_length` neighbours for each lane, which costs a CPU little more than one item. A grid has
  /// none.
  load_run,
  /// (base, offset?, value)
  store,
  /// (base, offset, value, mask?): combines each lane's value with an item by `op`, in a fixed order where lanes meet.
  combine,
  /// (base, keep, value): stores the lanes that `keep`, packed together. May overwrite as many items as there are
  /// lanes.
  append,
  /// (count): makes room in the scratch memory `number`.
  allocate,
  /// (run): its item `number`. Nothing else takes a run.
  run_item,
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
  /// Site 0 is no failure.
  fail,
  /// What any lane stored before it, every lane can load after it. Each stage ends with one.
  barrier,
  /// One stage.
  scope,
  /// (begin, end): a uniform loop in steps of `number`. Its value is the position.
  serial,
  /// (begin, end): deals positions to the lanes, and turns off those past the end. Its value is the first lane's
  /// position, and `number` says how many `Trips` to expect. These loops do not nest.
  lanes,
  /// (variable): each lane runs the body for as long as its own boolean holds. If that varies, lanes cannot meet in it.
  repeat,
};

enum class Trips : std::uint8_t { many, usually_one, exactly_one };

struct Instruction {
  Code code = Code::constant;
  DType dtype = DType::int64;
  std::vector<Value> operands{};
  int number = 0;
  Op op = Op::copy;
  Scalar literal{};
  bool is_varying = false;
  std::vector<Value> body{};
  /// For readers only, and no part of the kernel's identity: a remark, and the graph's node that it is a step of.
  std::string comment{};
  int node = none;

  [[nodiscard]] Trips trips() const { return static_cast<Trips>(number); }
};

struct Memory {
  DType dtype = DType::int64;
  /// A pointer argument's position, or a scratch slot.
  int number = 0;
  bool is_scratch = false;
  /// Whether addresses count bytes instead of items.
  bool counts_bytes = false;
  bool is_swapped = false;
  /// Whether the argument holds its one item, and not an address.
  bool by_value = false;

  friend bool operator==(const Memory&, const Memory&) = default;
};

struct Kernel {
  std::vector<Memory> memories;
  std::vector<Instruction> instructions;
  std::vector<Value> body;

  [[nodiscard]] const Instruction& operator[](Value value) const { return instructions.at(value); }
  /// Whether the lanes of a load or a store touch neighbouring items.
  [[nodiscard]] bool is_consecutive(const Instruction& access) const {
    return access.operands[1] != none && instructions[access.operands[1]].code == Code::lane &&
           !memories[access.number].counts_bytes;
  }
};

constexpr bool has_body(Code code) { return code >= Code::scope; }
/// Whether all lanes must reach it together.
constexpr bool is_collective(Code code) {
  return code == Code::append || code == Code::combine || code == Code::fold || code == Code::scan ||
         code == Code::fail || code == Code::barrier;
}

/// Throws InternalError unless every value is in scope, and of the dtype and uniformity that its use needs.
void verify(const Kernel& kernel);
std::string to_text(const Kernel& kernel, bool with_comments);

}  // namespace tracefuse::detail::loop
