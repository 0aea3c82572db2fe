#pragma once

#include <functional>
#include <vector>

#include "tracefuse/tracer.h"

// Branches and loops that array data decide. Each function is traced, not run, and may use any tracer from outside it.
// It may write only the arrays that it makes or is given, which are copies.
namespace tracefuse {

/// Dense arrays and numbers. Each keeps its dtype and shape, but a literal takes the dtype that it is combined with.
using State = std::vector<TypeTracer>;

/// Computes only the arm that the predicate picks.
[[nodiscard]] State cond(const Operand& predicate, const std::function<State()>& if_true,
                         const std::function<State()>& if_false);

[[nodiscard]] State while_loop(const std::function<TypeTracer(const State&)>& goes_on,
                               const std::function<State(const State&)>& body, const State& initial);

/// `body` gets each integer from `lower` up to `upper`.
[[nodiscard]] State fori_loop(const Operand& lower, const Operand& upper,
                              const std::function<State(const TypeTracer&, const State&)>& body, const State& initial);

namespace detail {
/// A Python number that array data decide. It raises unless `holds`, where no guard can.
[[nodiscard]] TypeTracer checked_number(const TypeTracer& number, const TypeTracer& holds, const std::string& problem);
}  // namespace detail

}  // namespace tracefuse
