#pragma once

#include <cstddef>

// Each is far above real use, and bounds a recursion or a growth that bad input could otherwise drive without end.
// docs/limits.md states them.
namespace tracefuse::detail {

constexpr std::size_t highest_rank = 64;
/// Of types and of text.
constexpr int deepest_nesting = 200;
/// The lists, options, records and columns in one array's type.
constexpr std::size_t most_type_parts = 100'000;
constexpr std::size_t most_graph_nodes = 2'000'000;
/// Slices, transposes and reshapes, one of another.
constexpr std::size_t most_view_steps = 2'000;

/// Of a symbolic size: its terms, the factors of one, and the depth and the text of a `min`, `max` or `//` in it.
constexpr std::size_t most_size_terms = 4'096;
constexpr std::size_t most_size_factors = 256;
constexpr int deepest_size = 64;
constexpr std::size_t longest_size_text = 65'536;

/// Of a type or an expression, and of IR text, in bytes.
constexpr std::size_t longest_formula = std::size_t{16} << 20U;
constexpr std::size_t longest_ir_text = std::size_t{1} << 30U;

}  // namespace tracefuse::detail
