#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/nplike.h"
#include "tracefuse/tracer.h"

namespace tracefuse {

/// A step that tracefuse does not compile: a name, a type rule, and a version for each back end. It takes and gives
/// dense arrays. It must have no side effects, since equal calls are merged and unused ones dropped.
class CustomOp {
 public:
  /// Gives the types of the results. Their sizes are constants, or expressions of the operands' sizes.
  using TypeRule = std::function<std::vector<Type>(const std::vector<Type>& operands, std::string_view parameters)>;

  /// `body` is the version of "cpu" and "reference". Without one, only other back ends run the op. The op stays
  /// registered for the life of the process.
  CustomOp(const std::string& name, TypeRule type_rule, const Implementation& body = {});

  /// Adds or replaces a back end's version. Throws ValueError if there is no such back end.
  void implement(std::string_view backend, Implementation implementation) const;

  /// Records a call. `parameters` reaches the type rule and the back end as it is.
  [[nodiscard]] std::vector<TypeTracer> record(const std::vector<Operand>& operands, std::string parameters = {}) const;
  /// For an op with one result.
  [[nodiscard]] TypeTracer operator()(const std::vector<Operand>& operands, std::string parameters = {}) const;

 private:
  std::string name_;
  TypeRule type_rule_;
};

namespace detail {
/// `ignored` has the positions of the operands whose types do not choose the back end.
std::vector<TypeTracer> record_call(const std::string& op, const std::vector<Operand>& operands, std::string parameters,
                                    const std::vector<Type>& results, std::vector<std::int64_t> ignored = {});
/// The same graph, with the ops that it calls under other names.
Graph with_callees(const Graph& graph, const std::map<std::string, std::string>& names);
}  // namespace detail

}  // namespace tracefuse
