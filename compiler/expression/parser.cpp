// Python's grammar of expressions and of assignments to names, by precedence climbing.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "script.h"
#include "tracefuse/ir/limits.h"

namespace tracefuse::detail::expression {
namespace {

using Kind = Syntax::Kind;

struct Operator {
  std::string_view mark;
  const char* ufunc;
  int precedence;
};

constexpr int comparison = 1;
constexpr int unary = 8;
constexpr std::array<Operator, 19> binary_operators{{{"==", "equal", comparison},
                                                     {"!=", "not_equal", comparison},
                                                     {"<", "less", comparison},
                                                     {"<=", "less_equal", comparison},
                                                     {">", "greater", comparison},
                                                     {">=", "greater_equal", comparison},
                                                     {"|", "bitwise_or", 2},
                                                     {"^", "bitwise_xor", 3},
                                                     {"&", "bitwise_and", 4},
                                                     {"<<", "left_shift", 5},
                                                     {">>", "right_shift", 5},
                                                     {"+", "add", 6},
                                                     {"-", "subtract", 6},
                                                     {"*", "multiply", 7},
                                                     {"/", "divide", 7},
                                                     {"//", "floor_divide", 7},
                                                     {"%", "remainder", 7},
                                                     {"@", "matmul", 7},
                                                     {"**", "power", 9}}};
constexpr std::array<Operator, 3> unary_operators{
    {{"-", "negative", unary}, {"+", "positive", unary}, {"~", "invert", unary}}};

constexpr std::array<std::pair<std::string_view, const char*>, 9> foreign_words{
    {{"and", "write (a) & (b)"},
     {"&&", "write (a) & (b)"},
     {"or", "write (a) | (b)"},
     {"||", "write (a) | (b)"},
     {"not", "write ~(a)"},
     {"!", "write ~(a)"},
     {"if", "write where(condition, a, b)"},
     {"for", "operators and functions already work on every item"},
     {"lambda", "give the result a name instead"}}};

class Parser {
 public:
  explicit Parser(Script& script)
      : source_(script.source), nodes_(script.nodes), tokens_(split_into_tokens(script.source)) {}

  void run() {
    std::optional<std::size_t> unused;
    while (true) {
      while (next().kind == Token::Kind::end_of_statement) ++position_;
      if (next().kind == Token::Kind::end) break;
      if (unused)
        fail(nodes_[*unused].extent, "this result is not used; give it a name, or put commas between several results");
      const std::size_t root = statement();
      if (nodes_[root].kind != Kind::assignment) unused = root;
      if (next().kind != Token::Kind::end_of_statement && next().kind != Token::Kind::end) unexpected("an operator");
    }
    if (nodes_.empty()) fail(next().extent, "the expression is empty");
  }

 private:
  [[nodiscard]] const Token& next(std::size_t ahead = 0) const {
    return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool is_next(std::string_view mark, std::size_t ahead = 0) const {
    return next(ahead).kind == Token::Kind::mark && next(ahead).text == mark;
  }
  [[nodiscard]] Extent since(std::size_t begin) const { return {begin, tokens_[position_ - 1].extent.end}; }
  [[noreturn]] void fail(Extent extent, const std::string& problem) const {
    source_.fail(ErrorKind::value, extent, problem);
  }

  void refuse_foreign_word() const {
    for (const auto& [word, advice] : foreign_words) {
      if (next().kind != Token::Kind::string && next().text == word)
        fail(next().extent, fmt::format("'{}' does not work on arrays; {}", word, advice));
    }
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    refuse_foreign_word();
    const bool is_over = next().kind == Token::Kind::end || next().text == "\n";
    fail(next().extent, is_over ? fmt::format("the line ends where {} should come", wanted)
                                : fmt::format("expected {}, not '{}'", wanted, source_[next().extent]));
  }

  bool accept(std::string_view mark) {
    if (!is_next(mark)) return false;
    ++position_;
    return true;
  }

  std::size_t add(Syntax node) {
    nodes_.push_back(std::move(node));
    return nodes_.size() - 1;
  }

  std::size_t add_token(Kind kind) {
    const Token& token = tokens_[position_++];
    return add({kind, token.extent, token.text});
  }

  [[nodiscard]] bool assigns() const {
    std::size_t ahead = 0;
    while (next(ahead).kind == Token::Kind::name && is_next(",", ahead + 1)) ahead += 2;
    return next(ahead).kind == Token::Kind::name && is_next("=", ahead + 1);
  }

  std::size_t statement() {
    if (!assigns()) {
      const std::size_t root = items_or_one([&] { return expression(); });
      if (is_next("=")) fail(next().extent, "only names can be assigned to; to compare, write ==");
      return root;
    }
    const std::size_t begin = next().extent.begin;
    std::vector<std::size_t> children{0};
    do children.push_back(add_token(Kind::target));
    while (accept(","));
    const Extent targets = since(begin);
    accept("=");
    children[0] = items_or_one([&] { return expression(); });
    return add({Kind::assignment, targets, {}, std::move(children)});
  }

  // A comma makes a tuple.
  std::size_t items_or_one(const std::function<std::size_t()>& item) {
    const std::size_t begin = next().extent.begin;
    std::vector<std::size_t> items{item()};
    if (!is_next(",")) return items[0];
    const auto ends = [&] { return is_next(")") || is_next("]") || next().kind >= Token::Kind::end_of_statement; };
    while (accept(",") && !ends()) items.push_back(item());
    return add({Kind::tuple, since(begin), {}, std::move(items)});
  }

  void close(std::string_view mark) {
    if (!accept(mark)) unexpected(fmt::format("',' or '{}'", mark));
  }

  void list_until(std::string_view mark, const std::function<void()>& item) {
    while (!is_next(mark)) {
      item();
      if (!accept(",")) break;
    }
    close(mark);
  }

  template <std::size_t Count>
  [[nodiscard]] const Operator* next_of(const std::array<Operator, Count>& operators) const {
    const auto* found = std::ranges::find_if(operators, [&](const Operator& each) { return is_next(each.mark); });
    return found != operators.end() ? found : nullptr;
  }

  std::size_t expression(int weakest = comparison) {
    if (++depth_ > deepest_nesting)
      fail(next().extent, fmt::format("this is nested more than {} deep", deepest_nesting));
    std::size_t left = operand();
    bool has_compared = false;
    for (const Operator* found = nullptr;
         (found = next_of(binary_operators)) != nullptr && found->precedence >= weakest;) {
      const Extent mark = tokens_[position_++].extent;
      if (found->precedence == comparison && std::exchange(has_compared, true))
        fail(mark, "comparisons of arrays cannot be chained; write (a < b) & (b < c), with the parentheses");
      if (is_next("=")) fail(mark, "a result cannot be updated; write a = a + b");
      const std::size_t right = expression(found->mark == "**" ? unary : found->precedence + 1);
      left = add({Kind::operation, mark, found->ufunc, {left, right}});
    }
    --depth_;
    return left;
  }

  std::size_t operand() {
    if (const Operator* found = next_of(unary_operators)) {
      const Extent mark = tokens_[position_++].extent;
      return add({Kind::operation, mark, found->ufunc, {expression(unary)}});
    }
    std::size_t value = atom();
    while (true) {
      const std::size_t begin = next().extent.begin;
      if (accept(".")) {
        if (next().kind != Token::Kind::name) unexpected("a name");
        value = add({Kind::attribute, next().extent, next().text, {value}});
        ++position_;
      } else if (accept("[")) {
        const std::size_t key = items_or_one([&] { return key_item(); });
        close("]");
        value = add({Kind::subscript, since(begin), {}, {value, key}});
      } else if (accept("(")) {
        value = call(value);
      } else {
        return value;
      }
    }
  }

  std::size_t call(std::size_t function) {
    nodes_[function].is_called = true;
    std::vector<std::size_t> children{function};
    list_until(")", [&] {
      const Token& first = next();
      if (first.kind == Token::Kind::name && is_next("=", 1)) {
        position_ += 2;
        children.push_back(add({Kind::keyword, first.extent, first.text, {expression()}}));
        return;
      }
      if (nodes_[children.back()].kind == Kind::keyword)
        fail(first.extent, "after a keyword argument, the others need keywords too");
      children.push_back(expression());
    });
    return add({Kind::call, nodes_[function].extent, {}, std::move(children)});
  }

  std::size_t key_item() {
    const std::size_t begin = next().extent.begin;
    const auto part = [&] {
      return is_next(":") || is_next(",") || is_next("]") ? add({Kind::omitted, next().extent}) : expression();
    };
    const std::size_t start = is_next(":") ? part() : expression();
    if (!accept(":")) return start;
    const std::size_t stop = part();
    const std::size_t step = accept(":") ? part() : add({Kind::omitted, next().extent});
    return add({Kind::slice, since(begin), {}, {start, stop, step}});
  }

  std::size_t atom() {
    refuse_foreign_word();
    if (next().kind == Token::Kind::name) return add_token(Kind::name);
    if (next().kind == Token::Kind::number) return add_token(Kind::number);
    if (next().kind == Token::Kind::string) return add_token(Kind::string);
    if (is_next("...")) return add_token(Kind::ellipsis);
    const std::size_t begin = next().extent.begin;
    std::vector<std::size_t> items;
    if (accept("(")) {
      if (accept(")")) return add({Kind::tuple, since(begin)});
      const std::size_t inside = items_or_one([&] { return expression(); });
      close(")");
      return inside;
    }
    if (accept("[")) {
      list_until("]", [&] { items.push_back(expression()); });
      return add({Kind::list, since(begin), {}, std::move(items)});
    }
    if (!accept("{")) unexpected("a value");
    list_until("}", [&] {
      if (next().kind != Token::Kind::string) unexpected("a key in quotes");
      items.push_back(add_token(Kind::string));
      if (!accept(":")) unexpected("':'");
      items.push_back(expression());
    });
    return add({Kind::dict, since(begin), {}, std::move(items)});
  }

  const SourceText& source_;
  std::vector<Syntax>& nodes_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

Script::Script(SourceText text) : source(std::move(text)) { Parser(*this).run(); }

}  // namespace tracefuse::detail::expression
