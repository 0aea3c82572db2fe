#include "tracefuse/ir/op.h"

#include <algorithm>
#include <array>

namespace tracefuse::detail {
namespace {

using namespace property;

constexpr std::array table{
#define TRACEFUSE_ROW(name, rule, domain, properties, cost) OpInfo{#name, Domain::domain, properties, cost},
    TRACEFUSE_OPS(TRACEFUSE_ROW)
#undef TRACEFUSE_ROW
};

struct ReducerInfo {
  std::string_view name;
  Op combiner;
};

constexpr std::array<ReducerInfo, 8> reducers{{{"sum", Op::add},
                                               {"prod", Op::multiply},
                                               {"min", Op::minimum},
                                               {"max", Op::maximum},
                                               {"nanmin", Op::fmin},
                                               {"nanmax", Op::fmax},
                                               {"argmin", Op::minimum},
                                               {"argmax", Op::maximum}}};

}  // namespace

const OpInfo& info(Op op) { return table.at(static_cast<std::size_t>(op)); }

std::optional<Op> parse_op(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &OpInfo::name);
  return found == table.end() ? std::nullopt : std::optional(static_cast<Op>(found - table.begin()));
}

bool accepts(Op op, DType dtype) {
  switch (info(op).domain) {
    case Domain::numbers: return dtype != DType::bool_;
    case Domain::integers: return is_integer(dtype);
    case Domain::bits: return !is_inexact(dtype);
    case Domain::floats: return is_inexact(dtype);
    case Domain::any: break;
  }
  return true;
}

std::string_view to_string(Reducer reducer) { return reducers.at(static_cast<std::size_t>(reducer)).name; }

std::optional<Reducer> parse_reducer(std::string_view name) {
  const auto* found = std::ranges::find(reducers, name, &ReducerInfo::name);
  return found == reducers.end() ? std::nullopt : std::optional(static_cast<Reducer>(found - reducers.begin()));
}

Op combiner(Reducer reducer) { return reducers.at(static_cast<std::size_t>(reducer)).combiner; }

Scalar identity(Op op, DType dtype) {
  if (op == Op::minimum || op == Op::fmin) return Scalar::highest(dtype);
  if (op == Op::maximum || op == Op::fmax) return Scalar::lowest(dtype);
  return Scalar(op == Op::multiply ? 1 : 0).cast(dtype);
}

}  // namespace tracefuse::detail
