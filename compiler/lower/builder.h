#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "loop_ir.h"
#include "tracefuse/ir/size.h"

namespace tracefuse::detail::loop {

/// What the instructions so far are guessed to cost, for choosing between loop orders.
struct Estimate {
  double cost = 0;
  /// Accesses whose lanes each touch a cache line of their own.
  int far_accesses = 0;
  /// Accesses whose lanes are not neighbours.
  int gathers = 0;
};

/// Builds a kernel. A value without effects is computed once, in the outermost loop that has its operands.
/// Addresses are polynomials, in which the terms that differ between lanes show how memory is accessed.
class Builder {
 public:
  using Body = std::function<void(const Size& position)>;

  /// While it lives, new instructions are steps of that node of the graph.
  class ForNode {
   public:
    ForNode(Builder& builder, std::uint32_t node)
        : builder_(builder), outer_(std::exchange(builder.node_, static_cast<int>(node))) {}
    ForNode(const ForNode&) = delete;
    ForNode& operator=(const ForNode&) = delete;
    ~ForNode() { builder_.node_ = outer_; }

   private:
    Builder& builder_;
    int outer_;
  };

  /// `argument` gives the word that holds a size of the graph.
  /// Costs are guessed for `width` lanes; the choices that follow suit other widths too.
  Builder(std::function<int(const Size&)> argument, int width);

  [[nodiscard]] DType dtype(Value value) const { return kernel_[value].dtype; }

  Value constant(const Scalar& value);
  Value constant_like(Value other, auto literal) { return constant(Scalar(literal).cast(dtype(other))); }
  Value word(int number, std::string comment = {});
  Value compute(Op op, std::vector<Value> operands);
  /// The second operand is a literal, which takes the dtype of the first.
  Value with(Op op, Value value, auto literal) { return compute(op, {value, constant_like(value, literal)}); }
  Value cast(Value value, DType to);
  Value select(Value condition, Value chosen, Value otherwise) {
    return compute(Op::where, {condition, chosen, otherwise});
  }
  /// The conjunction of two masks, either of which may be `none` for true.
  Value both(Value a, Value b);
  Value less(const Size& a, const Size& b) { return compute(Op::less, {integer(a), integer(b)}); }
  Size apply(Op op, const Size& a, const Size& b) { return symbol(compute(op, {integer(a), integer(b)})); }
  Value fold(Op op, Value value);
  Value scan(Value value);

  /// An integer as a symbol, and back.
  static Size symbol(Value value);
  Value integer(const Size& size);
  /// One of the graph's sizes, which the executor computes and checks for overflow.
  Value checked_integer(const Size& size);
  Size lane() { return symbol(pure({.code = Code::lane, .is_varying = true})); }
  /// As `Size::floor_divide`, knowing that a loop's position is below its end.
  [[nodiscard]] Size quotient(const Size& dividend, const Size& divisor) const;

  [[nodiscard]] bool is_varying(const Size& size) const;

  /// A float16 is held as its bits, and a complex number as two floats.
  int memory(Memory wanted);
  void allocate(int memory, const Size& count);
  Value load(int memory, const Size& address, Value mask = none);
  /// The item `place` after the address. All `run_length` items from there must exist.
  Value load_from_run(int memory, const Size& address, int place);
  void store(int memory, const Size& address, Value value);
  void combine(int memory, const Size& address, Op op, Value value, Value mask);
  void append(int memory, const Size& address, Value keep, Value value);

  Value variable(Value initial, bool is_varying);
  Value read(Value variable);
  Size read_size(Value variable) { return symbol(read(variable)); }
  void write(Value variable, Value value);
  void report(int word, const Size& value);
  void fail(Value condition, int site, Value row = none);
  /// Ends the kernel early, with no failure.
  void finish_if(Value condition) { fail(condition, 0); }
  void barrier();

  /// `trips` is a guess at the number of positions.
  void serial(const Size& begin, const Size& end, double trips, const Body& body, int step = 1);
  void lanes(const Size& begin, const Size& end, double trips, const Body& body);
  /// The same positions, in runs that end at each multiple of `width`, so that lanes share their quotient by it.
  void lanes_in_runs(const Size& begin, const Size& end, const Size& width, double trips, const Body& body);
  /// For a range that is not empty, and no longer than the lanes.
  void lanes_once(const Size& begin, const Size& end, const Body& body);
  /// Runs `body` for as long as the condition holds: at first `starts`, and then what the body returns.
  void repeat(Value starts, double trips, const std::function<Value()>& body);
  /// The last position from `low` to `high` where `holds`, which is taken to be true at `low` and false from some
  /// position on. Lanes search on their own if the bounds or `key`, which `holds` compares with, differ between them.
  Size bisect(const Size& low, const Size& high, const Size& key, const std::function<Value(const Size&)>& holds);
  void stage(std::string comment, const std::function<void()>& body);
  /// Builds a stage only to see what it would cost.
  Estimate try_stage(const std::function<void()>& body);

  Kernel finish() &&;

 private:
  struct Scope {
    std::vector<Value> body;
    double trips = 1;
    std::map<std::tuple<Code, DType, std::vector<Value>, int, Op, std::uint64_t>, Value> known{};
    Size position{};
    /// Only of a loop that counts.
    std::optional<Size> end{};
  };

  Value add(Instruction instruction, std::size_t depth);
  Value pure(Instruction instruction);
  Value effect(Instruction instruction);
  void nest(Instruction instruction, double trips, const std::optional<Size>& end, const Body& body);
  Value atom(const Atom& atom);
  Value uniform_part(Value mask);
  std::pair<Value, Value> split(const Size& address, double weight);

  std::function<int(const Size&)> argument_;
  int width_;
  int node_ = none;
  Kernel kernel_;
  std::vector<std::size_t> depths_;
  std::vector<Scope> scopes_;
  Estimate estimate_;
};

}  // namespace tracefuse::detail::loop
