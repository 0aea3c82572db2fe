#include "tracefuse/ir/size.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "tracefuse/ir/errors.h"
#include "tracefuse/ir/limits.h"

namespace tracefuse {
namespace {

using detail::Atom;
using detail::Term;
using Factor = std::shared_ptr<const Atom>;

[[noreturn]] void overflow() { throw MemoryError("an array size does not fit in 64 bits"); }

[[noreturn]] void too_intricate(const char* measure, std::size_t limit) {
  throw UnsupportedError(
      fmt::format("a symbolic size has grown past {} {}; trace with examples or with numbers for sizes, or compile "
                  "fewer steps at once",
                  limit, measure));
}

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_multiply(a, -1);
  return (a / b) - static_cast<std::int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

const std::string& text_of(const Factor& factor) { return factor->text; }

// Graded order, so that the first term of a product is the product of the first terms.
bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, text_of, text_of);
}

bool alike(const Term& a, const Term& b) { return std::ranges::equal(a.factors, b.factors, {}, text_of, text_of); }

std::optional<Term> divide_term(const Term& a, const Term& b) {
  const std::int64_t quotient = floor_quotient(a.coefficient, b.coefficient);
  if (checked_multiply(quotient, b.coefficient) != a.coefficient) return std::nullopt;
  if (!std::ranges::includes(a.factors, b.factors, {}, text_of, text_of)) return std::nullopt;
  Term result{quotient, {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(result.factors), {}, text_of, text_of);
  return result;
}

Size from_atom(Atom atom) {
  for (const Size* side : {&atom.left, &atom.right}) {
    for (const Term& term : side->terms()) {
      for (const Factor& inner : term.factors) atom.depth = std::max(atom.depth, inner->depth + 1);
    }
  }
  if (atom.depth > detail::deepest_size) too_intricate("levels", detail::deepest_size);
  if (atom.text.size() > detail::longest_size_text) too_intricate("characters", detail::longest_size_text);
  return Size(Term{1, {std::make_shared<const Atom>(std::move(atom))}});
}

// The atom that `size` is, give or take a constant.
const Atom* lone_atom(const Size& size) {
  const auto terms = size.terms();
  return terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1 ? terms[0].factors[0].get()
                                                                                        : nullptr;
}

Size extreme(Atom::Kind kind, Size a, Size b) {
  const bool greatest = kind == Atom::Kind::max;
  if ((a - b).is_nonnegative()) return greatest ? a : b;
  if ((b - a).is_nonnegative()) return greatest ? b : a;
  if (a.constant() || (!b.constant() && b.str() < a.str())) std::swap(a, b);
  // max(max(n - 2, 0) - 2, 0) is max(n - 4, 0): repeated slicing keeps sizes short.
  if (const Atom* inner = lone_atom(a); inner != nullptr && inner->kind == kind && b.constant()) {
    const Size shift = a.constant_term();
    if (inner->right.constant()) return extreme(kind, inner->left + shift, extreme(kind, inner->right + shift, b));
  }
  return from_atom({kind, fmt::format("{}({}, {})", greatest ? "max" : "min", a.str(), b.str()), a, b});
}

Size rebuild(Atom::Kind kind, const Size& left, const Size& right) {
  return kind == Atom::Kind::floor_divide ? Size::floor_divide(left, right) : extreme(kind, left, right);
}

std::optional<std::int64_t> evaluate_atom(const Atom& atom, const detail::SizeValues& values) {
  if (atom.kind == Atom::Kind::symbol) {
    const auto found = values.find(atom.text);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
  const auto left = atom.left.evaluate(values);
  const auto right = atom.right.evaluate(values);
  if (!left || !right) return std::nullopt;
  if (atom.kind == Atom::Kind::floor_divide) return floor_quotient(*left, *right);
  return atom.kind == Atom::Kind::max ? std::max(*left, *right) : std::min(*left, *right);
}

bool atom_is_nonnegative(const Factor& atom) {
  if (atom->kind == Atom::Kind::symbol) return !atom->may_be_negative;
  if (atom->kind == Atom::Kind::max) return atom->left.is_nonnegative() || atom->right.is_nonnegative();
  return atom->left.is_nonnegative() && atom->right.is_nonnegative();
}

}  // namespace

Size::Size(const Term& term) : Size(from_terms({term})) {}

Size Size::from_terms(std::vector<Term> terms) {
  std::ranges::sort(terms, precedes);
  Size result;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = checked_add(result.constant_, term.coefficient);
    } else if (!merged.empty() && alike(merged.back(), term)) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.size() > detail::most_size_terms) too_intricate("terms", detail::most_size_terms);
  if (!merged.empty() && merged[0].factors.size() > detail::most_size_factors)
    too_intricate("factors", detail::most_size_factors);
  if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

std::span<const Term> Size::terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }

std::vector<Term> Size::all_terms() const {
  std::vector<Term> result(terms().begin(), terms().end());
  if (constant_ != 0) result.push_back({constant_, {}});
  return result;
}

Size Size::symbol(std::string name) { return from_atom({Atom::Kind::symbol, std::move(name), 0, 0}); }
Size Size::signed_symbol(std::string name) { return from_atom({Atom::Kind::symbol, std::move(name), 0, 0, true}); }
Size Size::min(const Size& a, const Size& b) { return extreme(Atom::Kind::min, a, b); }
Size Size::max(const Size& a, const Size& b) { return extreme(Atom::Kind::max, a, b); }

Size Size::floor_divide(const Size& dividend, const Size& divisor) {
  if (divisor == 0) return 0;
  if (!dividend.terms_ && !divisor.terms_) return floor_quotient(dividend.constant_, divisor.constant_);
  if (const auto quotient = exact_divide(dividend, divisor)) return *quotient;
  Size whole;
  if (const auto by = divisor.all_terms(); by.size() == 1) {
    for (const Term& term : dividend.terms()) {
      if (const auto part = divide_term(term, by[0])) whole = whole + Size(*part);
    }
  }
  const Size rest = dividend - whole * divisor;
  if (!rest.terms_ && !divisor.terms_) return whole + floor_quotient(rest.constant_, divisor.constant_);
  const std::string text = fmt::format("({} // {})", detail::dimension_text(rest), detail::dimension_text(divisor));
  return whole + from_atom({Atom::Kind::floor_divide, text, rest, divisor});
}

std::optional<Size> Size::exact_divide(const Size& dividend, const Size& divisor) {
  if (divisor == 0) return std::nullopt;
  const Term leading = divisor.all_terms().front();
  Size quotient;
  for (Size rest = dividend; rest != 0; rest = dividend - quotient * divisor) {
    const auto part = divide_term(rest.all_terms().front(), leading);
    if (!part) return std::nullopt;
    quotient = quotient + Size(*part);
  }
  return quotient;
}

std::optional<std::int64_t> Size::constant() const { return terms_ ? std::nullopt : std::optional(constant_); }

const std::string* Size::as_symbol() const {
  const Atom* atom = lone_atom(*this);
  return atom != nullptr && constant_ == 0 && atom->kind == Atom::Kind::symbol ? &atom->text : nullptr;
}

bool Size::is_nonnegative() const {
  return constant_ >= 0 && std::ranges::all_of(terms(), [](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, atom_is_nonnegative);
         });
}

std::vector<std::string> Size::symbols() const {
  std::vector<std::string> names;
  for (const Term& term : terms()) {
    for (const Factor& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol) names.push_back(atom->text);
      std::ranges::move(atom->left.symbols(), std::back_inserter(names));
      std::ranges::move(atom->right.symbols(), std::back_inserter(names));
    }
  }
  return names;
}

Size Size::substitute(const detail::SizeSubstitution& replacements) const {
  if (replacements.empty()) return *this;
  Size total = constant_;
  for (const Term& term : terms()) {
    Size part = term.coefficient;
    for (const Factor& atom : term.factors) {
      if (atom->kind != Atom::Kind::symbol) {
        part = part * rebuild(atom->kind, atom->left.substitute(replacements), atom->right.substitute(replacements));
      } else {
        const auto found = replacements.find(atom->text);
        part = part * (found == replacements.end() ? Size(Term{1, {atom}}) : found->second);
      }
    }
    total = total + part;
  }
  return total;
}

std::optional<std::int64_t> Size::evaluate(const detail::SizeValues& values) const {
  std::int64_t total = constant_;
  for (const Term& term : terms()) {
    std::int64_t part = term.coefficient;
    for (const Factor& atom : term.factors) {
      const auto value = evaluate_atom(*atom, values);
      if (!value) return std::nullopt;
      part = checked_multiply(part, *value);
    }
    total = checked_add(total, part);
  }
  return total;
}

std::string Size::str() const {
  std::string text;
  for (const Term& term : all_terms()) {
    const bool negative = term.coefficient < 0;
    if (!text.empty()) text += negative ? " - " : " + ";
    else if (negative) text += '-';
    std::string part = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (part == "1" && !term.factors.empty()) part.clear();
    for (const Factor& atom : term.factors) part += (part.empty() ? "" : " * ") + atom->text;
    text += part;
  }
  return text.empty() ? "0" : text;
}

Size operator+(const Size& a, const Size& b) {
  if (!a.terms_ || !b.terms_) {
    Size sum = a.terms_ ? a : b;
    sum.constant_ = checked_add(a.constant_, b.constant_);
    return sum;
  }
  auto terms = a.all_terms();
  std::ranges::move(b.all_terms(), std::back_inserter(terms));
  return Size::from_terms(std::move(terms));
}

Size operator-(const Size& a, const Size& b) { return a + b * -1; }

Size operator*(const Size& a, const Size& b) {
  if (!a.terms_ && !b.terms_) return checked_multiply(a.constant_, b.constant_);
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.terms().size() * b.terms().size() > detail::most_size_terms) too_intricate("terms", detail::most_size_terms);
  std::vector<Term> terms;
  const auto right_terms = b.all_terms();
  for (const Term& left : a.all_terms()) {
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back(Term{checked_multiply(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), {}, text_of, text_of);
    }
  }
  return Size::from_terms(std::move(terms));
}

bool operator==(const Size& a, const Size& b) {
  const auto same = [](const Term& x, const Term& y) { return x.coefficient == y.coefficient && alike(x, y); };
  return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms(), same));
}

Size detail::product(std::span<const Size> sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

std::string detail::dimension_text(const Size& size) {
  const bool single =
      size.constant() ? size.constant_term() >= 0 : lone_atom(size) != nullptr && size.constant_term() == 0;
  return single ? size.str() : "(" + size.str() + ")";
}

std::string detail::negative_size_message(const Size& size, std::int64_t value) {
  return fmt::format("the size {} is negative: {}", size.str(), value);
}

}  // namespace tracefuse
