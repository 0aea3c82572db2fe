#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tracefuse {

class Size;

namespace detail {
struct Atom;

/// A coefficient times a sorted product of atoms.
struct Term {
  std::int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;
};

using SizeValues = std::map<std::string, std::int64_t, std::less<>>;
using SizeSubstitution = std::map<std::string, Size, std::less<>>;
}  // namespace detail

/// An integer expression of symbols, kept as a canonical polynomial so that equal forms compare equal.
class Size {
 public:
  Size(std::int64_t constant = 0) : constant_(constant) {}
  explicit Size(const detail::Term& term);

  /// A number that is not negative.
  static Size symbol(std::string name);
  /// Any integer, as in an address.
  static Size signed_symbol(std::string name);
  static Size min(const Size& a, const Size& b);
  static Size max(const Size& a, const Size& b);
  /// Division by zero gives zero.
  static Size floor_divide(const Size& dividend, const Size& divisor);
  /// The quotient, if it is a polynomial and leaves no remainder.
  static std::optional<Size> exact_divide(const Size& dividend, const Size& divisor);

  [[nodiscard]] std::optional<std::int64_t> constant() const;
  /// The name, if this is a lone symbol.
  [[nodiscard]] const std::string* as_symbol() const;
  [[nodiscard]] bool is_nonnegative() const;
  [[nodiscard]] std::vector<std::string> symbols() const;
  [[nodiscard]] Size substitute(const detail::SizeSubstitution& replacements) const;
  /// Empty if a symbol has no value; throws MemoryError if the result does not fit 64 bits.
  [[nodiscard]] std::optional<std::int64_t> evaluate(const detail::SizeValues& values) const;
  [[nodiscard]] std::string str() const;

  [[nodiscard]] std::int64_t constant_term() const { return constant_; }
  [[nodiscard]] std::span<const detail::Term> terms() const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b);

 private:
  static Size from_terms(std::vector<detail::Term> terms);
  [[nodiscard]] std::vector<detail::Term> all_terms() const;

  std::int64_t constant_ = 0;
  std::shared_ptr<const std::vector<detail::Term>> terms_;
};

using Shape = std::vector<Size>;

namespace detail {
/// What a polynomial cannot take apart. `text` identifies and orders it.
struct Atom {
  enum class Kind : std::uint8_t { symbol, floor_divide, min, max };
  Kind kind = Kind::symbol;
  std::string text;
  Size left;
  Size right;
  bool may_be_negative = false;
  /// The levels of other atoms in it.
  int depth = 0;
};

Size product(std::span<const Size> sizes);
/// The text of a size where it stands beside `*`.
std::string dimension_text(const Size& size);
/// The error's text for a number of items that turns out to be `value`.
std::string negative_size_message(const Size& size, std::int64_t value);
}  // namespace detail

}  // namespace tracefuse
