#pragma once

#include "expr.h"
#include "value.h"

namespace tracefuse::detail {

/// Signed integers in the order that real values are to have.
Expr sort_keys(Expr values, bool ascending, bool nan_comes_first);
NodeId order_by(NodeId axis, Expr keys);
/// Sorts what `order` picks by further keys, which come first since the sort is stable.
NodeId reorder_by(NodeId axis, NodeId order, Expr keys);

/// NumPy's sort, where NaN is the greatest.
TypeTracer sorted_dense(const Call& call, const Operand& x, int axis, bool ascending, bool gives_positions);

}  // namespace tracefuse::detail
