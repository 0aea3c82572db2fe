#pragma once

#include <Eigen/Core>

#include "tracefuse/ir/errors.h"
#include "tracefuse/runtime/array.h"

namespace tracefuse {

/// A one-dimensional result as an Eigen vector, with no copy. `array` must outlive the map.
template <class T>
[[nodiscard]] Eigen::Map<const Eigen::Vector<T, Eigen::Dynamic>> as_vector(const Array& array) {
  if (array.shape().size() != 1) throw TypeError("as_vector needs one dimension, not " + array.type().str());
  return {array.values<T>().data(), array.shape()[0]};
}

/// A two-dimensional result as an Eigen matrix, with no copy. `array` must outlive the map.
template <class T>
[[nodiscard]] Eigen::Map<const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> as_matrix(
    const Array& array) {
  if (array.shape().size() != 2) throw TypeError("as_matrix needs two dimensions, not " + array.type().str());
  return {array.values<T>().data(), array.shape()[0], array.shape()[1]};
}

}  // namespace tracefuse
