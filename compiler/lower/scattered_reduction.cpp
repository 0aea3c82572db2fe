// Histograms, and other reductions into the places that an index names. Each task has places of its own.

#include <limits>

#include "accumulator.h"
#include "appender.h"
#include "expressions.h"
#include "stages.h"

namespace tracefuse::detail {
namespace {

using loop::Builder;
using loop::Value;

// So that the lists of places and values stay in the first cache.
constexpr int batch = 1024;

// A CPU cannot tell whether two updates meet until it has their addresses, so lanes first list them all.
void list_then_combine(Context& context, const Node& node, const Context::Bounds& items, int partial, const Size& own) {
  Builder& builder = context.builder;
  const std::int64_t most_places = node.type.rows().constant().value_or(most_list_items);
  const DType place_dtype = most_places <= std::numeric_limits<std::int32_t>::max() ? DType::int32 : DType::int64;
  const Scalar* const constant = context.module[node.operands[0]].fill();
  const int places = context.temporary(0, place_dtype, batch);
  const int values = constant != nullptr ? 0 : context.temporary(1, node.type.dtype, batch);
  const auto one_batch = [&](const Size& first) {
    const Appender listed(builder, places);
    builder.lanes(first, Size::min(first + batch, items.end), usual_length, [&](const Size& item) {
      Expressions expressions(context);
      const auto [place, is_valid] = expressions.position(node.operands[1], {item});
      const Value keep = is_valid == loop::none ? builder.constant(Scalar(true)) : is_valid;
      if (constant == nullptr)
        builder.append(values, listed.count(), keep, expressions.value(node.operands[0], {item}));
      listed.append(keep, builder.cast(builder.integer(place), place_dtype));
    });
    builder.serial(0, listed.count(), usual_length, [&](const Size& entry) {
      const Size address = own + listed[entry];
      const Value value = constant != nullptr ? builder.constant(*constant) : builder.load(values, entry);
      builder.store(partial, address, builder.compute(combiner(node.reducer), {value, builder.load(partial, address)}));
    });
  };
  builder.serial(items.begin, items.end, 1, one_batch, batch);
}

}  // namespace

void lower_scattered_reduction(Context& context, const Stage& stage, const std::string& comment) {
  Builder& builder = context.builder;
  const Node& node = context.module[stage.roots[0]];
  const Size& places = node.type.rows();
  const int partial = context.partials(stage.roots[0]).at(0);
  const Context::Bounds items = context.bounds(stage.span);
  builder.stage(comment, [&] {
    const Size own = Builder::symbol(builder.word(Word::task_number, "task")) * places;
    const Size is_fresh = Builder::symbol(builder.word(Word::task_is_fresh, "first block of its task"));
    const loop::Value empty = Accumulator::of(builder, context.module, node).initial().at(0);
    builder.lanes(0, is_fresh * places, usual_length,
                  [&](const Size& place) { builder.store(partial, own + place, empty); });
    builder.barrier();
    if (!context.machine.is_grid) {
      list_then_combine(context, node, items, partial, own);
      return;
    }
    builder.lanes(items.begin, items.end, usual_length, [&](const Size& item) {
      Expressions expressions(context);
      const auto [place, is_valid] = expressions.position(node.operands[1], {item});
      builder.combine(partial, own + place, combiner(node.reducer), expressions.value(node.operands[0], {item}),
                      is_valid);
    });
  });
}

}  // namespace tracefuse::detail
