#include "accumulator.h"

#include <algorithm>

#include "scaled_float.h"

namespace tracefuse::detail {

using loop::Value;
using State = Accumulator::State;

namespace {

DType working_dtype(Reducer reducer, DType dtype, Accumulator::Rule rule) {
  if (!is_float(dtype) || rule == Accumulator::Rule::scattered) return dtype;
  if (reducer == Reducer::sum || reducer == Reducer::prod) return DType::float64;
  return finds_position(reducer) && rule == Accumulator::Rule::dense ? reinterpreted_dtype(dtype) : dtype;
}

}  // namespace

Accumulator::Accumulator(loop::Builder& builder, Reducer reducer, DType dtype, Rule rule)
    : builder_(builder),
      reducer_(reducer),
      dtype_(dtype),
      working_dtype_(working_dtype(reducer, dtype, rule)),
      is_compensated_(rule != Rule::scattered && reducer == Reducer::sum && dtype == DType::float64),
      is_scaled_(rule != Rule::scattered && reducer == Reducer::prod && is_float(dtype)) {}

Accumulator Accumulator::of(loop::Builder& builder, const Module& module, const Node& node) {
  const Rule rule = node.op == Op::reduce_lists ? Rule::list : Rule::scattered;
  return {builder, node.reducer, module.type(node.operands[0]).dtype, node.op == Op::reduce ? Rule::dense : rule};
}

Accumulator Accumulator::for_short_lists() const {
  Accumulator narrow = *this;
  narrow.position_dtype_ = DType::int32;
  return narrow;
}

State Accumulator::initial() const {
  const Value neutral = builder_.constant(identity(combiner(reducer_), working_dtype_));
  if (is_scaled_) return {neutral, builder_.integer(0)};
  if (!finds_position(reducer_)) return is_compensated_ ? State{neutral, neutral} : State{neutral};
  return {neutral, builder_.constant(Scalar::highest(position_dtype_))};
}

Value Accumulator::is_better(Value a, Value b) const {
  return builder_.compute(Op::less, reducer_ == Reducer::argmin ? State{a, b} : State{b, a});
}

// Integers in the floats' order, with NaN the best, leave one quick step between a state and the next.
Value Accumulator::key_of(Value item) const {
  if (working_dtype_ == dtype_) return item;
  const Value magnitude = builder_.compute(Op::reinterpret, {builder_.compute(Op::absolute, {item})});
  const Value is_negative = builder_.compute(Op::less, {item, builder_.constant(Scalar().cast(dtype_))});
  const Scalar best = reducer_ == Reducer::argmin ? Scalar::lowest(working_dtype_) : Scalar::highest(working_dtype_);
  return builder_.select(is_nan(item), builder_.constant(best),
                         builder_.select(is_negative, builder_.compute(Op::negative, {magnitude}), magnitude));
}

State Accumulator::absorb_out_of_order(const State& state, Value item, const Size& position) const {
  if (!finds_position(reducer_)) return absorb(state, item, position);
  return merge_positions(state, {key_of(item), builder_.integer(position)});
}

State Accumulator::absorb(const State& state, Value item, const Size& position, Value present) const {
  if (finds_position(reducer_)) {
    const Value key = key_of(item);
    Value wins = is_better(key, state[0]);
    // A float's key always beats the initial one, and any other item may only equal it.
    if (const bool has_float_key = working_dtype_ != dtype_; !has_float_key)
      wins = builder_.compute(Op::bitwise_or, {builder_.less(position, 1), wins});
    wins = builder_.both(present, wins);
    return {builder_.select(wins, key, state[0]),
            builder_.select(wins, builder_.cast(builder_.integer(position), position_dtype_), state[1])};
  }
  if (present != loop::none)
    item = builder_.select(present, item, builder_.constant(identity(combiner(reducer_), builder_.dtype(item))));
  if (is_scaled_) {
    const auto [mantissa, exponent] = multiply(builder_, {state[0], state[1]}, builder_.cast(item, working_dtype_));
    return {mantissa, exponent};
  }
  const Value combined = builder_.compute(combiner(reducer_), {builder_.cast(item, working_dtype_), state[0]});
  if (!is_compensated_) return {combined};
  // Knuth's two-sum: exactly what the addition lost.
  const auto minus = [&](Value a, Value b) { return builder_.compute(Op::subtract, {a, b}); };
  const Value taken = minus(combined, state[0]);
  const Value lost = builder_.compute(Op::add, {minus(state[0], minus(combined, taken)), minus(item, taken)});
  return {combined, builder_.compute(Op::add, {state[1], lost})};
}

State Accumulator::merge(const State& a, const State& b) const {
  if (finds_position(reducer_)) return merge_positions(a, b);
  State merged = absorb(a, b[0], 0);
  if (is_compensated_ || is_scaled_) merged[1] = builder_.compute(Op::add, {merged[1], b[1]});
  return merged;
}

State Accumulator::merge_positions(const State& a, const State& b) const {
  const auto either = [&](Value x, Value y) { return builder_.compute(Op::bitwise_or, {x, y}); };
  const auto equal = [&](Value x, Value y) { return builder_.compute(Op::equal, {x, y}); };
  const Value is_earlier = builder_.compute(Op::less, {b[1], a[1]});
  Value wins = either(is_better(b[0], a[0]), builder_.both(equal(a[0], b[0]), is_earlier));
  if (is_float(working_dtype_)) wins = either(wins, builder_.both(is_nan(b[0]), either(equal(a[0], a[0]), is_earlier)));
  return {builder_.select(wins, b[0], a[0]), builder_.select(wins, b[1], a[1])};
}

State Accumulator::fold_lanes(const State& state) const {
  const Value combined = builder_.fold(combiner(reducer_), state[0]);
  if (is_compensated_ || is_scaled_) return {combined, builder_.fold(Op::add, state[1])};
  if (!finds_position(reducer_)) return {combined};
  const Value is_best =
      builder_.compute(Op::bitwise_or, {builder_.compute(Op::equal, {state[0], combined}), is_nan(state[0])});
  return {combined, builder_.fold(Op::minimum, builder_.select(is_best, state[1], initial()[1]))};
}

Value Accumulator::result(const State& state) const {
  if (finds_position(reducer_))
    return builder_.select(builder_.compute(Op::equal, {state[1], initial()[1]}), builder_.integer(-1),
                           builder_.cast(state[1], DType::int64));
  if (is_scaled_) return builder_.cast(unscaled(builder_, {state[0], state[1]}), dtype_);
  if (!is_compensated_) return builder_.cast(state[0], dtype_);
  // Past an infinity the error is NaN, and the plain sum is the answer.
  return builder_.select(is_nan(state[1]), state[0], builder_.compute(Op::add, {state[0], state[1]}));
}

State Accumulator::variables(bool is_varying) const {
  State state = initial();
  for (Value& value : state) value = builder_.variable(value, is_varying);
  return state;
}

State Accumulator::read(const State& variables) const {
  State state(variables.size());
  std::ranges::transform(variables, state.begin(), [&](Value variable) { return builder_.read(variable); });
  return state;
}

void Accumulator::write(const State& variables, const State& state) const {
  for (std::size_t i = 0; i < variables.size(); ++i) builder_.write(variables[i], state[i]);
}

State Accumulator::load(const std::vector<int>& memories, const Size& address) const {
  State state(memories.size());
  std::ranges::transform(memories, state.begin(), [&](int memory) { return builder_.load(memory, address); });
  return state;
}

void Accumulator::store(const std::vector<int>& memories, const Size& address, const State& state) const {
  for (std::size_t i = 0; i < memories.size(); ++i) builder_.store(memories[i], address, state[i]);
}

}  // namespace tracefuse::detail
