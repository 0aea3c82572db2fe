#include "tracefuse/control.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "complex_parts.h"
#include "dense.h"
#include "promotion.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/structure.h"
#include "value.h"

namespace tracefuse {
namespace detail {
namespace {

using Values = std::vector<Value>;

/// Records the user's function as a region that runs only where `runs`, with lines of its own.
class Inside {
 public:
  Inside(Recorder& recorder, Expr runs) : recorder_(recorder), outside_(recorder.region) {
    if (outside_.is_reached) runs = runs & Expr{&recorder, *outside_.is_reached};
    recorder.region = {++recorder.regions, runs.id};
    origin_ = std::exchange(recorder.origin, nullptr);
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    recorder_.region = outside_;
    recorder_.origin = origin_;
  }

 private:
  Recorder& recorder_;
  Recorder::Region outside_;
  std::shared_ptr<const Origin> origin_;
};

Expr truth_of(const Call& call, const Operand& condition) {
  const Expr value{&call.recorder(), call.read_dense(condition)};
  if (product(value.shape()) != 1)
    call.fail(ErrorKind::value, fmt::format("the condition is {}, and not one number; use any or all",
                                            call.recorder().type(value.id).str()));
  return value.reshape({}).to(DType::bool_);
}

Values read_state(const Call& call, const State& state) {
  Values values;
  for (const TypeTracer& each : state) {
    if (Access::view(each).base->recorder.get() != &call.recorder())
      call.fail(ErrorKind::value, "a value is a tracer of another trace");
    values.push_back({each.kind() == Kind::python ? Kind::python : Kind::numpy, Columns::leaf(call.read_dense(each))});
  }
  return values;
}

State as_state(const Call& call, const Values& values) {
  State state;
  for (const Value& value : values) Access::view(state.emplace_back(call.result(value))).base->is_row_major = false;
  return state;
}

/// The real nodes that hold the values.
std::vector<NodeId> parts_of(Recorder& recorder, const Values& values) {
  std::vector<NodeId> parts;
  for (const Value& value : values) {
    const Expr number{&recorder, value.columns.node};
    if (is_complex(number.dtype())) parts.insert(parts.end(), {Complex::of(number).re.id, Complex::of(number).im.id});
    else parts.push_back(number.id);
  }
  return parts;
}

/// Values like these, of the nodes that `part` gives for each position in `parts_of`.
Values from_parts(Recorder& recorder, Values values, const std::function<NodeId(std::int64_t)>& part) {
  std::int64_t next = 0;
  for (Value& value : values) {
    const bool is_pair = is_complex(recorder.dtype(value.columns.node));
    value.columns.node = part(next++);
    if (is_pair) value.columns.node = recorder.add(Op::complex, {value.columns.node, part(next++)});
  }
  return values;
}

/// Gives both the same types, where a Python scalar is all that differs. True if that changed the first.
bool unify(const Call& call, Values& first, Values& second, const char* between) {
  Recorder& recorder = call.recorder();
  if (first.size() != second.size())
    call.fail(ErrorKind::type, fmt::format("{} have {} and {} values", between, first.size(), second.size()));
  bool has_changed = false;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const Type before = type_of(recorder, first[i]);
    const Failure failure{ErrorKind::type, fmt::format("{} differ in value {}: {} and {}", between, i, before.str(),
                                                       type_of(recorder, second[i]).str())};
    const DType dtype = common_dtype(recorder, {first[i], second[i]});
    const Kind kind = first[i].kind == second[i].kind ? first[i].kind : Kind::numpy;
    for (Value* value : {&first[i], &second[i]}) {
      if (value->kind == Kind::python) *value = {kind, settle(recorder, *value, dtype).columns};
      if (dtype_of(recorder, *value) != dtype || recorder.shape(value->columns.node).size() != before.shape().size())
        call.fail(failure.kind, failure.message);
    }
    const Shape other = recorder.shape(second[i].columns.node);
    for (std::size_t axis = 0; axis < other.size(); ++axis)
      recorder.require_equal(before.shape()[axis], other[axis], failure);
    second[i].columns.node = recorder.view(Op::conform, second[i].columns.node, before.shape());
    has_changed = has_changed || type_of(recorder, first[i]) != before;
  }
  return has_changed;
}

State results_of(const Call& call, Op op, Expr condition, const Values& first, const Values& second) {
  Recorder& recorder = call.recorder();
  if (first.empty()) return {};
  std::vector<NodeId> operands{condition.id};
  for (const Values* values : {&first, &second})
    std::ranges::copy(parts_of(recorder, *values), std::back_inserter(operands));
  const NodeId whole = recorder.add(op, std::move(operands));
  return as_state(call, from_parts(recorder, first, [&](std::int64_t number) {
                    return recorder.add({.op = Op::result, .operands = {whole}, .integers = {number}});
                  }));
}

}  // namespace

TypeTracer checked_number(const TypeTracer& number, const TypeTracer& holds, const std::string& problem) {
  const Call call("arithmetic", {number, holds});
  return as_python_scalar(checked(call, holds, problem, number));
}

}  // namespace detail

using namespace detail;

State cond(const Operand& predicate, const std::function<State()>& if_true, const std::function<State()>& if_false) {
  const Call call("cond", {predicate});
  const Expr holds = truth_of(call, predicate);
  const auto record = [&](Expr runs, const std::function<State()>& arm) {
    const Inside inside(call.recorder(), runs);
    return read_state(call, arm());
  };
  Values first = record(holds, if_true);
  Values second = record(~holds, if_false);
  unify(call, first, second, "the two arms");
  return results_of(call, Op::branch, holds, first, second);
}

State while_loop(const std::function<TypeTracer(const State&)>& goes_on, const std::function<State(const State&)>& body,
                 const State& initial) {
  const Call call("while_loop", {initial.begin(), initial.end()});
  Recorder& recorder = call.recorder();
  const auto test = [&](Expr runs, const Values& values) {
    const Inside inside(recorder, runs);
    const State state = as_state(call, values);
    const TypeTracer holds = goes_on(state);
    if (std::ranges::any_of(state, is_written))
      call.fail(ErrorKind::unsupported, "the condition writes the state; do that in the body");
    return truth_of(call, holds);
  };
  // The body is traced again if it turns a Python scalar into another type, which each can do only a few times.
  for (Values start = read_state(call, initial);;) {
    const Expr enters = test({&recorder, recorder.fill(Scalar(true))}, start);
    const std::vector<NodeId> parts = parts_of(recorder, start);
    const Values carried = from_parts(recorder, start, [&, loop = recorder.regions](std::int64_t number) {
      return recorder.add({.op = Op::carried, .operands = {parts[number], enters.id}, .integers = {loop, number}});
    });
    Values next = [&] {
      const Inside inside(recorder, enters);
      return read_state(call, body(as_state(call, carried)));
    }();
    if (!unify(call, start, next, "the state before and after the body"))
      return results_of(call, Op::loop, test(enters, next), carried, next);
  }
}

State fori_loop(const Operand& lower, const Operand& upper,
                const std::function<State(const TypeTracer&, const State&)>& body, const State& initial) {
  std::vector<Operand> operands{lower, upper};
  operands.insert(operands.end(), initial.begin(), initial.end());
  const Call call("fori_loop", operands);
  const auto bound = [&](const Operand& given) {
    const TypeTracer number = call.array(given);
    if (number.ndim() != 0 || !is_integer(number.dtype()))
      call.fail(ErrorKind::type, fmt::format("a bound is {}, and not one integer", number.type().str()));
    return as_python_scalar(astype(number, DType::int64));
  };
  const TypeTracer end = bound(upper);
  State state = initial;
  state.push_back(bound(lower));
  state = while_loop([&](const State& now) { return now.back() < end; },
                     [&](const State& now) {
                       State next = body(now.back(), {now.begin(), now.end() - 1});
                       next.push_back(as_python_scalar(now.back() + 1));
                       return next;
                     },
                     state);
  state.pop_back();
  return state;
}

}  // namespace tracefuse
