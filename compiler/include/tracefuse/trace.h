#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/array.h"
#include "tracefuse/tracer.h"

namespace tracefuse {

class LazyArray;

namespace detail {
class Recorder;
/// Finds the user's line for a front end in another language.
using Locator = std::function<Origin()>;
}  // namespace detail

/// An argument of the function to be traced.
class Input {
 public:
  Input(Type type) : type_(std::move(type)) {}
  Input(const char* type) : type_(type) {}
  Input(const std::string& type) : type_(type) {}
  Input(std::string name, Type type) : name_(std::move(name)), type_(std::move(type)) {}

  /// The example's type with symbols for its sizes, except sizes of 1, which broadcast.
  /// Where the trace needs to know a size, or a single number, the example's is used and guarded.
  static Input like(const Array& example, std::string name = {});
  /// Reads nothing.
  static Input like(const LazyArray& example, std::string name = {});

 private:
  friend class Trace;
  std::string name_;
  Type type_;
  bool is_example_ = false;
  bool is_row_major_ = true;
  std::optional<Scalar> number_;
};

/// A recording in progress, for callers whose arguments are only known at run time. Not thread-safe.
class Trace {
 public:
  explicit Trace(const std::vector<Input>& inputs, detail::Locator locator = {});

  [[nodiscard]] const std::vector<TypeTracer>& inputs() const { return inputs_; }
  /// Declares one more input.
  TypeTracer add_input(const Input& input);
  /// Copies a dense array into the graph.
  [[nodiscard]] TypeTracer constant(const Array& values) const;
  /// Ends the trace; its tracers cannot be used afterwards.
  [[nodiscard]] Graph finish(std::span<const TypeTracer> outputs, detail::Nesting arguments = {},
                             detail::Nesting returns = {});

 private:
  std::shared_ptr<detail::Recorder> recorder_;
  std::vector<TypeTracer> inputs_;
};

/// Whether `guarded_value` can give a number's value.
[[nodiscard]] bool has_example_value(const TypeTracer& number);
/// The value of a number that depends only on example sizes and scalars. The graph is then guarded on it.
[[nodiscard]] Scalar guarded_value(const Operand& number, std::string_view purpose = "guarded_value");

namespace detail {
/// The same computation for arguments that reach some of their content through an index, or by starts and stops.
/// Such an argument comes as several arrays, and `pieces` has the type of an item of each; for others it has none. In
/// the first, a record named "\1index N", "\1option N" or "\1ranges N" holds the positions of items in piece N.
Graph with_layouts(const Graph& graph, const std::vector<std::vector<Type>>& pieces);

/// A graph with the one output `x`, for a value that is needed while tracing. The trace goes on. It has only the inputs
/// that `x` depends on, whose positions come with it, and guards the example's value of each size and scalar.
std::pair<Graph, std::vector<std::size_t>> graph_so_far(const TypeTracer& x);
/// The positions of the inputs whose array data `x` depends on. Nothing if `graph_so_far` cannot give it whatever they
/// hold: inside a loop, or where a size or a scalar has no example.
std::optional<std::vector<std::size_t>> data_sources(const TypeTracer& x);
/// Equal for tracers that see each other's writes.
const void* variable_of(const TypeTracer& x);
bool is_written(const TypeTracer& x);
/// Whether it is a view here, of which only the memory layout would tell if NumPy makes a view or a copy.
bool may_be_copy(const TypeTracer& x);
/// As `guarded_value`, with no guard: for a graph that runs only on its examples.
Scalar example_value(const TypeTracer& number);

inline std::vector<TypeTracer> as_outputs(TypeTracer one) { return {std::move(one)}; }
inline std::vector<TypeTracer> as_outputs(std::vector<TypeTracer> many) { return many; }

template <class Tuple>
  requires requires { std::tuple_size<Tuple>::value; }
std::vector<TypeTracer> as_outputs(const Tuple& many) {
  return std::apply([](const auto&... each) { return std::vector<TypeTracer>{each...}; }, many);
}
}  // namespace detail

/// Records `function`, which takes a tracer for each input and returns one, a tuple or vector of them, or nothing.
template <class Function, class... Inputs>
[[nodiscard]] Graph trace(Function function, const Inputs&... inputs) {
  Trace recording({Input(inputs)...});
  const auto call = [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    return function(recording.inputs()[Position]...);
  };
  if constexpr (std::is_void_v<decltype(call(std::index_sequence_for<Inputs...>()))>) {
    call(std::index_sequence_for<Inputs...>());
    return recording.finish({});
  } else {
    return recording.finish(detail::as_outputs(call(std::index_sequence_for<Inputs...>())));
  }
}

}  // namespace tracefuse
