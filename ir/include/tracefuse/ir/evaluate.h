#pragma once

#include <optional>
#include <span>

#include "tracefuse/ir/node.h"

namespace tracefuse::detail {

/// The meaning of each elementwise op on single numbers, for folding, guards and the reference nplike.
/// `result` is the dtype that the op gives. A `check` passes its value through.
Scalar evaluate(Op op, DType result, std::span<const Scalar> operands);

/// The value of a node with no dimensions, if `sizes` and the `known` values of earlier nodes determine it.
std::optional<Scalar> evaluate(const Node& node, std::span<const std::optional<Scalar>> known, const SizeValues& sizes);

}  // namespace tracefuse::detail
