#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/lazy_array.h"
#include "tracefuse/tracer.h"

// Wrappers of lazy arrays. Keys pass beneath them, and they fuse into the programs that read them.
namespace tracefuse {

/// Applies an elementwise function to a dense array. Throws ValueError for any other function.
[[nodiscard]] LazyArray map_numbers(const LazyArray& array,
                                    const std::function<TypeTracer(const TypeTracer&)>& function);
/// The same for a graph from `n` numbers to `n` numbers.
[[nodiscard]] LazyArray map_numbers(const LazyArray& array, const Graph& function);

/// How numbers were packed, as by the CF conventions.
struct Packing {
  std::optional<double> scale{};
  std::optional<double> offset{};
  /// The stored values that stand for NaN.
  std::vector<Scalar> missing{};
  DType unpacked = DType::float64;
};

[[nodiscard]] LazyArray unpack(const LazyArray& array, const Packing& packing);

/// `x["pt"]` and `x[["pt", "eta"]]`, for an array of records.
[[nodiscard]] LazyArray pick_field(const LazyArray& array, const std::string& name);
[[nodiscard]] LazyArray pick_fields(const LazyArray& array, const std::vector<std::string>& names);

}  // namespace tracefuse
