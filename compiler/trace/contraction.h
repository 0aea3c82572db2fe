#pragma once

#include <vector>

#include "value.h"

namespace tracefuse::detail {

using Labels = std::vector<int>;

/// An array with a label for each axis.
struct Labelled {
  TypeTracer array;
  Labels labels;
};

/// Multiplies the arrays, and sums over the labels that are not `wanted`. Axes with one label broadcast.
TypeTracer contract(const Call& call, std::vector<Labelled> operands, const Labels& wanted);

}  // namespace tracefuse::detail
