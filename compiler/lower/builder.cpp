#include "builder.h"

#include <algorithm>
#include <cmath>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail::loop {
namespace {

// In vector additions, as in the op table.
constexpr double gather_cost = 16;
constexpr double far_gather_cost = 40;
constexpr double fold_cost = 20;
constexpr double integer_division_cost = 80;  // by way of floats
constexpr double loop_cost = 3;
constexpr double usual_bisection_steps = 10;
constexpr std::int64_t nearby_stride = 16;

// The graph's symbols are identifiers, so these names cannot collide with them.
constexpr char value_mark = '$';

std::optional<Value> value_named(const std::string& name) {
  return name[0] == value_mark ? std::optional(std::stoi(name.substr(1))) : std::nullopt;
}

double cost_of(const Instruction& instruction) {
  if (instruction.code == Code::fold || instruction.code == Code::scan) return fold_cost;
  if (instruction.code != Code::compute) return 1;
  const bool divides = instruction.op == Op::divide || instruction.op == Op::fmod;
  return divides && instruction.is_varying && is_integer(instruction.dtype) ? integer_division_cost
                                                                            : info(instruction.op).cost;
}

}  // namespace

Builder::Builder(std::function<int(const Size&)> argument, int width)
    : argument_(std::move(argument)), width_(width), scopes_(1) {}

Value Builder::add(Instruction instruction, std::size_t depth) {
  estimate_.cost += cost_of(instruction) * scopes_[depth].trips;
  instruction.node = node_;
  kernel_.instructions.push_back(std::move(instruction));
  depths_.push_back(depth);
  return static_cast<Value>(depths_.size()) - 1;
}

// Nothing leaves its stage, since an earlier stage may not have written what it loads.
Value Builder::pure(Instruction instruction) {
  std::size_t depth = std::min<std::size_t>(1, scopes_.size() - 1);
  for (const Value operand : instruction.operands) {
    if (operand == none) continue;
    depth = std::max(depth, depths_[operand]);
    instruction.is_varying = instruction.is_varying || kernel_[operand].is_varying;
  }
  const auto [entry, is_new] =
      scopes_[depth].known.try_emplace({instruction.code, instruction.dtype, instruction.operands, instruction.number,
                                        instruction.op, instruction.literal.bits()});
  if (is_new) scopes_[depth].body.push_back(entry->second = add(std::move(instruction), depth));
  return entry->second;
}

Value Builder::effect(Instruction instruction) {
  return scopes_.back().body.emplace_back(add(std::move(instruction), scopes_.size() - 1));
}

Value Builder::constant(const Scalar& value) {
  if (value.dtype() == DType::float16) {
    std::uint16_t bits = 0;
    value.store(&bits);
    return constant(Scalar(bits));
  }
  return pure({.code = Code::constant, .dtype = value.dtype(), .literal = value});
}

Value Builder::word(int number, std::string comment) {
  return pure({.code = Code::word, .number = number, .comment = std::move(comment)});
}

Value Builder::compute(Op op, std::vector<Value> operands) {
  const bool compares = op == Op::equal || op == Op::not_equal || op == Op::less || op == Op::less_equal;
  DType result = compares ? DType::bool_ : dtype(operands.back());
  if (op == Op::reinterpret) result = reinterpreted_dtype(result);
  return pure({.code = Code::compute, .dtype = result, .operands = std::move(operands), .op = op});
}

Value Builder::cast(Value value, DType to) {
  return dtype(value) == to ? value : pure({.code = Code::compute, .dtype = to, .operands = {value}, .op = Op::cast});
}

Value Builder::both(Value a, Value b) {
  if (a == none || a == b) return b;
  return b == none ? a : compute(Op::bitwise_and, {a, b});
}

Value Builder::uniform_part(Value mask) {
  if (mask == none || !kernel_[mask].is_varying) return mask;
  if (kernel_[mask].code != Code::compute || kernel_[mask].op != Op::bitwise_and) return none;
  const std::vector<Value> parts = kernel_[mask].operands;
  const Value first = uniform_part(parts[0]);
  return both(first, uniform_part(parts[1]));
}

Value Builder::fold(Op op, Value value) {
  const bool counts = op == Op::add && dtype(value) == DType::bool_;
  return effect({.code = Code::fold, .dtype = counts ? DType::int64 : dtype(value), .operands = {value}, .op = op});
}

Value Builder::scan(Value value) {
  return effect({.code = Code::scan, .dtype = dtype(value), .operands = {value}, .is_varying = true});
}

Size Builder::symbol(Value value) { return Size::signed_symbol(value_mark + std::to_string(value)); }

Value Builder::atom(const Atom& atom) {
  if (atom.text.find(value_mark) == std::string::npos) {
    return word(argument_(Size(Term{1, {std::make_shared<const Atom>(atom)}})), atom.text);
  }
  if (atom.kind == Atom::Kind::symbol) return value_named(atom.text).value();
  const Value left = integer(atom.left);
  const Value right = integer(atom.right);
  if (atom.kind != Atom::Kind::floor_divide)
    return compute(atom.kind == Atom::Kind::min ? Op::minimum : Op::maximum, {left, right});
  // The divisor is a size, but the dividend may be negative even in a valid address, and `divide` truncates.
  const Value truncated = compute(Op::divide, {left, right});
  const Value overshoots = compute(Op::less, {left, compute(Op::multiply, {truncated, right})});
  return compute(Op::subtract, {truncated, cast(overshoots, DType::int64)});
}

Value Builder::integer(const Size& size) {
  // Outermost first, so that what does not change in a loop is combined outside it.
  const auto combine = [&](Op op, std::vector<Value> values, std::int64_t constant_part, std::int64_t neutral) {
    if (constant_part != neutral || values.empty()) values.push_back(constant(Scalar(constant_part)));
    std::ranges::sort(values, {}, [&](Value value) { return std::pair(depths_[value], value); });
    Value result = values[0];
    for (const Value value : std::span(values).subspan(1)) result = compute(op, {result, value});
    return result;
  };
  std::vector<Value> terms;
  for (const Term& term : size.terms()) {
    std::vector<Value> factors(term.factors.size());
    std::ranges::transform(term.factors, factors.begin(), [&](const auto& factor) { return atom(*factor); });
    terms.push_back(combine(Op::multiply, std::move(factors), term.coefficient, 1));
  }
  return combine(Op::add, std::move(terms), size.constant_term(), 0);
}

Value Builder::checked_integer(const Size& size) {
  return size.constant() ? integer(size) : word(argument_(size), size.str());
}

Size Builder::quotient(const Size& dividend, const Size& divisor) const {
  for (const Scope& scope : scopes_) {
    if (scope.end != divisor) continue;
    if (const auto whole = Size::exact_divide(dividend - scope.position, divisor)) return *whole;
  }
  return Size::floor_divide(dividend, divisor);
}

bool Builder::is_varying(const Size& size) const {
  return std::ranges::any_of(size.symbols(), [&](const std::string& name) {
    const auto value = value_named(name);
    return value && kernel_[*value].is_varying;
  });
}

std::pair<Value, Value> Builder::split(const Size& address, double weight) {
  Size varying;
  for (const Term& term : address.terms()) {
    if (is_varying(Size(term))) varying = varying + Size(term);
  }
  const Value base = integer(address - varying);
  if (varying == 0) return {base, none};
  const Value offset = integer(varying);
  if (kernel_[offset].code != Code::lane) {
    const bool is_far = std::ranges::any_of(varying.terms(), [](const Term& term) {
      return term.factors.size() > 1 || std::abs(term.coefficient) > nearby_stride;
    });
    ++estimate_.gathers;
    estimate_.far_accesses += static_cast<int>(is_far);
    estimate_.cost +=
        weight * (is_far ? far_gather_cost : gather_cost) * scopes_[std::max(depths_[base], depths_[offset])].trips;
  }
  return {base, offset};
}

int Builder::memory(Memory wanted) {
  wanted.dtype = wanted.dtype == DType::float16 ? DType::uint16 : component_dtype(wanted.dtype);
  const auto found = std::ranges::find(kernel_.memories, wanted);
  const int number = static_cast<int>(found - kernel_.memories.begin());
  if (found == kernel_.memories.end()) kernel_.memories.push_back(wanted);
  return number;
}

void Builder::allocate(int memory, const Size& count) {
  effect({.code = Code::allocate, .operands = {integer(count)}, .number = memory});
}

Value Builder::load(int memory, const Size& address, Value mask) {
  const auto [base, offset] = split(address, 1);
  // An address that is the same in all lanes can be out of bounds only for a reason that is so too.
  if (offset == none) mask = uniform_part(mask);
  return pure({Code::load, kernel_.memories[memory].dtype, {base, offset, mask}, memory});
}

Value Builder::load_from_run(int memory, const Size& address, int place) {
  const auto [base, offset] = split(address, 1.0 / run_length);
  const Value run = pure({Code::load_run, kernel_.memories[memory].dtype, {base, offset}, memory});
  return pure({Code::run_item, dtype(run), {run}, place});
}

void Builder::store(int memory, const Size& address, Value value) {
  const auto [base, offset] = split(address, 2);
  effect({Code::store, dtype(value), {base, offset, value}, memory});
}

void Builder::combine(int memory, const Size& address, Op op, Value value, Value mask) {
  const auto [base, offset] = split(address, 2);
  effect({Code::combine, dtype(value), {base, offset == none ? integer(0) : offset, value, mask}, memory, op});
}

void Builder::append(int memory, const Size& address, Value keep, Value value) {
  effect({Code::append, dtype(value), {integer(address), keep, value}, memory});
}

Value Builder::variable(Value initial, bool is_varying) {
  return effect({.code = Code::variable, .dtype = dtype(initial), .operands = {initial}, .is_varying = is_varying});
}

Value Builder::read(Value variable) {
  return effect({.code = Code::read,
                 .dtype = dtype(variable),
                 .operands = {variable},
                 .is_varying = kernel_[variable].is_varying});
}

void Builder::write(Value variable, Value value) { effect({Code::write, dtype(variable), {variable, value}}); }
void Builder::report(int word, const Size& value) { effect({Code::report, DType::int64, {integer(value)}, word}); }
void Builder::fail(Value condition, int site, Value row) { effect({Code::fail, DType::bool_, {condition, row}, site}); }
void Builder::barrier() { effect({.code = Code::barrier}); }

void Builder::nest(Instruction instruction, double trips, const std::optional<Size>& end, const Body& body) {
  const Code code = instruction.code;
  scopes_.push_back({.body = {}, .trips = scopes_.back().trips * trips, .end = end});
  estimate_.cost += loop_cost * scopes_.back().trips;
  const Value loop = add(std::move(instruction), scopes_.size() - 1);
  Size position = symbol(loop);
  if (code == Code::lanes) position = position + lane();
  scopes_.back().position = position;
  body(position);
  kernel_.instructions[loop].body = std::move(scopes_.back().body);
  scopes_.pop_back();
  scopes_.back().body.push_back(loop);
}

void Builder::serial(const Size& begin, const Size& end, double trips, const Body& body, int step) {
  nest({Code::serial, DType::int64, {integer(begin), integer(end)}, step}, trips, end, body);
}

void Builder::lanes(const Size& begin, const Size& end, double trips, const Body& body) {
  const Trips expected = trips <= width_ ? Trips::usually_one : Trips::many;
  nest({Code::lanes, DType::int64, {integer(begin), integer(end)}, static_cast<int>(expected)},
       std::ceil(trips / width_), end, body);
}

void Builder::lanes_in_runs(const Size& begin, const Size& end, const Size& width, double trips, const Body& body) {
  const auto run_of = [&](const Size& position) { return Size::floor_divide(position, Size::max(width, 1)); };
  serial(run_of(begin), run_of(end - 1) + 1, 1, [&](const Size& run) {
    const Size start = run * width;
    lanes(Size::max(begin - start, 0), Size::min(end - start, width), trips, [&](const Size& position) {
      scopes_.back().end = width;
      body(start + position);
    });
  });
}

void Builder::lanes_once(const Size& begin, const Size& end, const Body& body) {
  nest({Code::lanes, DType::int64, {integer(begin), integer(end)}, static_cast<int>(Trips::exactly_one)}, 1, end, body);
}

void Builder::repeat(Value starts, double trips, const std::function<Value()>& body) {
  const Value goes_on = variable(starts, kernel_[starts].is_varying);
  nest({.code = Code::repeat, .operands = {goes_on}}, trips, std::nullopt,
       [&](const Size&) { write(goes_on, body()); });
}

// The number of candidates does not depend on the key, so lanes with the same bounds take the same steps.
Size Builder::bisect(const Size& low, const Size& high, const Size& key,
                     const std::function<Value(const Size&)>& holds) {
  const bool bounds_vary = is_varying(high - low);
  const Value lowest = variable(integer(low), bounds_vary || is_varying(low) || is_varying(key));
  const Value candidates = variable(integer(high - low + 1), bounds_vary);
  repeat(less(0, high - low), usual_bisection_steps, [&] {
    const Value from = read(lowest);
    const Value count = read(candidates);
    const Size half = apply(Op::right_shift, symbol(count), 1);
    const Value middle = integer(symbol(from) + half);
    write(lowest, select(holds(symbol(middle)), middle, from));
    write(candidates, integer(symbol(count) - half));
    return less(1, symbol(count) - half);
  });
  return read_size(lowest);
}

void Builder::stage(std::string comment, const std::function<void()>& body) {
  nest({.code = Code::scope, .comment = std::move(comment)}, 1, std::nullopt, [&](const Size&) { body(); });
  // The stage may have filled a slot of scratch anew, so a load between stages is not an earlier one again.
  std::erase_if(scopes_[0].known, [](const auto& entry) { return std::get<Code>(entry.first) == Code::load; });
}

Estimate Builder::try_stage(const std::function<void()>& body) {
  const std::size_t before = depths_.size();
  estimate_ = {};
  stage({}, body);
  scopes_.back().body.pop_back();
  kernel_.instructions.resize(before);
  depths_.resize(before);
  return estimate_;
}

Kernel Builder::finish() && {
  kernel_.body = std::move(scopes_[0].body);
  verify(kernel_);
  return std::move(kernel_);
}

}  // namespace tracefuse::detail::loop
