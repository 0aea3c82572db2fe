#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tracefuse/ir/scalar.h"

// The op table: name, type rule (in type_rules.cpp), dtypes taken, properties, cost in vector additions.
// clang-format off
#define TRACEFUSE_OPS(X) \
  X(input,        input,        any,      none,                      0) \
  X(constant,     constant,     any,      none,                      0) \
  X(size,         size,         any,      none,                      0) \
  X(transfer,     transfer,     any,      moves,                     0) \
  X(copy,         unary,        any,      elementwise | moves,       0) \
  X(cast,         cast,         any,      elementwise | moves,       1) \
  X(reinterpret,  reinterpret,  numbers,  elementwise,               1) \
  X(real,         component,    any,      elementwise,               2) \
  X(imag,         component,    any,      elementwise,               2) \
  X(complex,      complex,      floats,   elementwise,               1) \
  X(where,        where,        any,      elementwise | moves,       1) \
  X(check,        check,        any,      elementwise | moves,       1) \
  X(add,          binary,       numbers,  elementwise | commutative, 1) \
  X(subtract,     binary,       numbers,  elementwise,               1) \
  X(multiply,     binary,       numbers,  elementwise | commutative, 1) \
  X(fma,          ternary,      floats,   elementwise,               1) \
  X(divide,       binary,       numbers,  elementwise,               8) \
  X(fmod,         binary,       numbers,  elementwise,              60) \
  X(power,        binary,       numbers,  elementwise | libm,       50) \
  X(negative,     unary,        numbers,  elementwise,               1) \
  X(absolute,     unary,        numbers,  elementwise,               1) \
  X(minimum,      binary,       any,      elementwise,               2) \
  X(maximum,      binary,       any,      elementwise,               2) \
  X(fmin,         binary,       floats,   elementwise,               2) \
  X(fmax,         binary,       floats,   elementwise,               2) \
  X(bitwise_and,  binary,       bits,     elementwise | commutative, 1) \
  X(bitwise_or,   binary,       bits,     elementwise | commutative, 1) \
  X(bitwise_xor,  binary,       bits,     elementwise | commutative, 1) \
  X(invert,       unary,        bits,     elementwise,               1) \
  X(left_shift,   binary,       integers, elementwise,               1) \
  X(right_shift,  binary,       integers, elementwise,               1) \
  X(equal,        compare,      any,      elementwise | commutative, 1) \
  X(not_equal,    compare,      any,      elementwise | commutative, 1) \
  X(less,         compare,      any,      elementwise,               1) \
  X(less_equal,   compare,      any,      elementwise,               1) \
  X(sqrt,         unary,        floats,   elementwise,              10) \
  X(floor,        unary,        floats,   elementwise,               1) \
  X(ceil,         unary,        floats,   elementwise,               1) \
  X(trunc,        unary,        floats,   elementwise,               1) \
  X(rint,         unary,        floats,   elementwise,               1) \
  X(copysign,     binary,       floats,   elementwise,               1) \
  X(exp,          unary,        floats,   elementwise | libm,       20) \
  X(exp2,         unary,        floats,   elementwise | libm,       20) \
  X(expm1,        unary,        floats,   elementwise | libm,       25) \
  X(log,          unary,        floats,   elementwise | libm,       20) \
  X(log2,         unary,        floats,   elementwise | libm,       20) \
  X(log10,        unary,        floats,   elementwise | libm,       20) \
  X(log1p,        unary,        floats,   elementwise | libm,       25) \
  X(cbrt,         unary,        floats,   elementwise | libm,       25) \
  X(sin,          unary,        floats,   elementwise | libm,       20) \
  X(cos,          unary,        floats,   elementwise | libm,       20) \
  X(tan,          unary,        floats,   elementwise | libm,       30) \
  X(asin,         unary,        floats,   elementwise | libm,       30) \
  X(acos,         unary,        floats,   elementwise | libm,       30) \
  X(atan,         unary,        floats,   elementwise | libm,       30) \
  X(sinh,         unary,        floats,   elementwise | libm,       30) \
  X(cosh,         unary,        floats,   elementwise | libm,       30) \
  X(tanh,         unary,        floats,   elementwise | libm,       30) \
  X(asinh,        unary,        floats,   elementwise | libm,       40) \
  X(acosh,        unary,        floats,   elementwise | libm,       40) \
  X(atanh,        unary,        floats,   elementwise | libm,       40) \
  X(atan2,        binary,       floats,   elementwise | libm,       40) \
  X(hypot,        binary,       floats,   elementwise | libm,       20) \
  X(nextafter,    binary,       floats,   elementwise | libm,       40) \
  X(erf,          unary,        floats,   elementwise | libm,       30) \
  X(erfc,         unary,        floats,   elementwise | libm,       40) \
  X(lgamma,       unary,        floats,   elementwise | libm,       90) \
  X(broadcast,    broadcast,    any,      view,                      0) \
  X(transpose,    transpose,    any,      view,                      0) \
  X(slice,        slice,        any,      view,                      0) \
  X(reshape,      reshape,      any,      view,                      0) \
  X(conform,      conform,      any,      view,                      0) \
  X(restride,     restride,     any,      view,                      0) \
  X(update,       update,       any,      moves,                     2) \
  X(matmul,       matmul,       numbers,  none,                      0) \
  X(call,         call,         any,      none,                      0) \
  X(carried,      carried,      any,      control | moves,           0) \
  X(loop,         loop,         any,      control | moves,           0) \
  X(branch,       branch,       any,      control | moves,           0) \
  X(result,       result,       any,      control | moves,           0) \
  X(reduce,       reduce,       any,      none,                      1) \
  X(positions,    positions,    any,      none,                      0) \
  X(arange,       arange,       any,      none,                      1) \
  X(as_index,     as_index,     any,      none,                      2) \
  X(gather,       gather,       any,      moves,                     4) \
  X(search,       search,       any,      none,                     60) \
  X(reduce_at,    reduce_at,    any,      ragged,                    0) \
  X(offsets,      offsets,      any,      ragged,                    0) \
  X(regular,      regular,      any,      ragged,                    0) \
  X(lists,        lists,        any,      ragged | makes_size,       0) \
  X(filter,       filter,       any,      ragged | makes_size,       0) \
  X(nest,         nest,         any,      ragged,                    0) \
  X(slice_lists,  slice_lists,  any,      ragged | makes_size,       0) \
  X(combinations, combinations, any,      ragged | makes_size,       0) \
  X(parents,      parents,      any,      ragged | per_item,         0) \
  X(sliced_items, sliced_items, any,      ragged | per_item,         0) \
  X(members,      members,      any,      ragged | per_item,         0) \
  X(match_lists,  match_lists,  any,      ragged | per_item,         0) \
  X(sort_lists,   sort_lists,   any,      ragged | per_item,         0) \
  X(scan_lists,   scan_lists,   any,      ragged | per_item,         0) \
  X(reduce_lists, reduce_lists, any,      ragged,                    0) \
  X(counts,       counts,       any,      none,                      1) \
  X(local_index,  local_index,  any,      none,                      4) \
  X(pick,         pick,         any,      none,                      4)
// clang-format on

namespace tracefuse::detail {

enum class Op : std::uint8_t {
#define TRACEFUSE_ENUMERATOR(name, rule, domain, properties, cost) name,
  TRACEFUSE_OPS(TRACEFUSE_ENUMERATOR)
#undef TRACEFUSE_ENUMERATOR
};

namespace property {
constexpr unsigned none = 0;
/// Each item of the result depends on the operands' items at the same position.
constexpr unsigned elementwise = 1U << 0U;
constexpr unsigned commutative = 1U << 1U;
/// On floats, the C library's function of the same name.
constexpr unsigned libm = 1U << 2U;
/// Only maps positions.
constexpr unsigned view = 1U << 3U;
/// Works on lists or groups, as a rule in a loop of its own.
constexpr unsigned ragged = 1U << 4U;
/// Defines the symbol that counts its items.
constexpr unsigned makes_size = 1U << 5U;
/// Has an entry for each item in the lists of its first operand.
constexpr unsigned per_item = 1U << 6U;
/// Only moves or converts items, so it takes float16, as a view does.
constexpr unsigned moves = 1U << 7U;
/// Run by the executor, between the regions that back ends compile.
constexpr unsigned control = 1U << 8U;
}  // namespace property

/// Up to this many, a number of combinations that fits in memory is computed exactly in float64.
constexpr int most_combined_items = 32;
/// No memory holds a longer list, and a block's total of such counts cannot overflow.
constexpr std::int64_t most_list_items = std::int64_t{1} << 44U;

enum class Domain : std::uint8_t { any, numbers, integers, bits, floats };

struct OpInfo {
  std::string_view name;
  Domain domain;
  unsigned properties;
  int cost;
};

const OpInfo& info(Op op);
std::optional<Op> parse_op(std::string_view name);
bool accepts(Op op, DType dtype);
inline bool has(Op op, unsigned properties) { return (info(op).properties & properties) != 0; }

constexpr bool has_reducer(Op op) {
  return op == Op::reduce || op == Op::reduce_lists || op == Op::reduce_at || op == Op::scan_lists;
}
/// Whether a plug-in may offer it. On floats, these mean what NumPy's functions do, and have no attributes.
inline bool can_be_offered(Op op) {
  const bool is_arithmetic = has(op, property::elementwise) && !has(op, property::moves) && accepts(op, DType::float64);
  return op == Op::matmul ||
         (is_arithmetic && op != Op::real && op != Op::imag && op != Op::complex && op != Op::reinterpret);
}
/// Whether a node of this op says which error it raises.
constexpr bool has_failure(Op op) { return op == Op::check || op == Op::match_lists; }

/// `min` and `max` propagate NaN; `nanmin` and `nanmax` skip it.
enum class Reducer : std::uint8_t { sum, prod, min, max, nanmin, nanmax, argmin, argmax };

std::string_view to_string(Reducer reducer);
std::optional<Reducer> parse_reducer(std::string_view name);
constexpr bool finds_position(Reducer reducer) { return reducer == Reducer::argmin || reducer == Reducer::argmax; }
/// The elementwise op that combines two values.
Op combiner(Reducer reducer);
/// The value that `op` leaves its other operand unchanged with.
Scalar identity(Op op, DType dtype);

}  // namespace tracefuse::detail
