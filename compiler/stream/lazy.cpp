#include "tracefuse/lazy.h"

#include <fmt/core.h>

#include <cmath>

#include "tracefuse/elementwise.h"
#include "tracefuse/program.h"
#include "tracefuse/runtime/rows.h"
#include "tracefuse/trace.h"

namespace tracefuse {
namespace {

using Function = std::function<TypeTracer(const TypeTracer&)>;

Array evaluate(const LazyArray& array) {
  return Program(trace([](const TypeTracer& x) { return x; }, Input("array", array.type())))(array);
}

Type flat_type(const LazyArray& array) {
  if (array.type().kind() == Kind::awkward)
    throw TypeError(fmt::format("only a dense lazy array maps its numbers, not {}", array.type().declaration()));
  return Type::regular(Size::symbol("n"), array.type().dtype());
}

bool is_elementwise(const detail::Module& module) {
  using detail::Op;
  const Shape shape = module.inputs[0].type.shape();
  for (detail::NodeId id = 0; id < module.size(); ++id) {
    const detail::Node& node = module[id];
    const bool spreads = node.op == Op::broadcast && module.type(node.operands[0]).shape.empty();
    if (!spreads && node.op != Op::input && node.fill() == nullptr && !has(node.op, detail::property::elementwise))
      return false;
    if (!node.type.shape.empty() && node.type.shape != shape) return false;
  }
  const detail::Port& output = module.outputs[0];
  return !output.target && output.type.kind() == Kind::numpy && output.type.shape() == shape;
}

LazyArray pick(const LazyArray& array, const Key& key) {
  if (array.type().kind() != Kind::awkward) throw IndexError(fmt::format("{} has no fields", array.type().str()));
  const Type rows = detail::with_length(array.type(), Size::symbol("n")).on({});
  return detail::LazyAccess::wrapped(array, trace([&](const TypeTracer& x) { return x[key]; }, rows), evaluate);
}

}  // namespace

LazyArray map_numbers(const LazyArray& array, const Function& function) {
  return map_numbers(array, trace(function, flat_type(array)));
}

LazyArray map_numbers(const LazyArray& array, const Graph& function) {
  const detail::Module& module = function.module();
  const Type wanted = flat_type(array);
  if (module.inputs.size() != 1 ||
      module.inputs[0].type.map_sizes([](const Size&) { return Size::symbol("n"); }) != wanted)
    throw TypeError(fmt::format("a wrapper of {} takes one argument, of {}", array.type().str(), wanted.str()));
  if (module.outputs.size() != 1 || !is_elementwise(module))
    throw ValueError(
        "a wrapper gives one number for each number, from that alone; pass the lazy array to a compiled function "
        "instead");
  return detail::LazyAccess::wrapped(array, function, evaluate);
}

LazyArray unpack(const LazyArray& array, const Packing& packing) {
  if (!detail::is_float(packing.unpacked))
    throw TypeError(fmt::format("numbers unpack to floats, not to {}", to_string(packing.unpacked)));
  return map_numbers(array, [&](const TypeTracer& stored) {
    TypeTracer value = astype(stored, packing.unpacked);
    if (packing.scale) value = value * *packing.scale;
    if (packing.offset) value = value + *packing.offset;
    for (const Scalar& missing : packing.missing) {
      // No stored number equals one that its dtype cannot hold.
      const Scalar own = missing.cast(stored.dtype());
      if (detail::is_float(own.dtype()) || own.as<double>() == missing.as<double>())
        value = where(stored == own, NAN, value);
    }
    return value;
  });
}

LazyArray pick_field(const LazyArray& array, const std::string& name) { return pick(array, name); }
LazyArray pick_fields(const LazyArray& array, const std::vector<std::string>& names) {
  return pick(array, Fields{names});
}

}  // namespace tracefuse
