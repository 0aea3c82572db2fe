#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/trace.h"

namespace tracefuse {

namespace detail::expression {
struct Script;
}

/// A formula in NumPy's syntax, for when it is only known at run time. Immutable and cheap to copy.
/// Its errors name the line and column, and quote the text there.
///
///     const Graph graph = Expression("d = a - b; sqrt(sum(d * d))").trace({{"a", "n * float64"}, {"b", "n *
///     float64"}});
class Expression {
 public:
  /// Throws ValueError for a mistake in its syntax. `name` stands for the text in messages, as a file's name would.
  explicit Expression(std::string text, std::string name = "<expression>");

  /// The names that it uses and does not define, in the order of their first use.
  [[nodiscard]] std::vector<std::string> arguments() const;
  /// The graph takes the `inputs` in this order, and the formula finds each by its name. One that is named `a.b` is the
  /// member `b` of `a`.
  [[nodiscard]] Graph trace(const std::vector<Input>& inputs) const;

  /// Each function that a formula can call, as `round(x, decimals=0)`, in order of name.
  [[nodiscard]] static std::vector<std::string> functions();

 private:
  std::shared_ptr<const detail::expression::Script> script_;
};

}  // namespace tracefuse
