#include "tracefuse/stream.h"

#include <fmt/core.h>

#include "chunking.h"
#include "lanes.h"
#include "lazy_calls.h"
#include "progress.h"
#include "tracefuse/runtime/interrupts.h"
#include "tracefuse/runtime/rows.h"

namespace tracefuse::detail {
namespace {

using Values = Stream::Values;

/// The rows that a step works on, and their data by feed.
struct Chunk {
  Values feeds{};
  SizeValues sizes{};
};

std::vector<Array> run_step(const Plan& plan, const FeedReader& reader, const Step& step, const Values& known,
                            const Chunk& chunk = {}) {
  const auto size_of = [&](const std::string& name) {
    if (plan.sizes.contains(name)) return integer_at(known.at(plan.sizes.at(name)).parts()[0], 0);
    return (chunk.sizes.contains(name) ? chunk.sizes : reader.sizes()).at(name);
  };
  std::vector<Array> arguments;
  for (const StepInput& input : step.inputs) {
    if (input.kind == StepInput::Kind::size)
      arguments.push_back(placeholder(Type::dense({size_of(input.symbol), 0}, DType::bool_)));
    else if (input.kind == StepInput::Kind::chunk) arguments.push_back(chunk.feeds.at(input.number));
    else if (known.contains(input.number)) arguments.push_back(known.at(input.number));
    else arguments.push_back(std::get<Array>(reader.argument_of(input.number)));
  }
  return step.program.run(arguments);
}

Values by_slot(const Step& step, std::vector<Array> results) {
  Values values;
  for (std::size_t i = 0; i < results.size(); ++i) values.emplace(step.slots[i], std::move(results[i]));
  return values;
}

std::vector<FeedBox> loaded_boxes(const Plan& plan, const FeedReader& reader) {
  std::vector<FeedBox> boxes;
  boxes.reserve(plan.loaded.size());
  for (const auto& [feed, parts] : plan.loaded) boxes.push_back(reader.whole(feed, parts));
  return boxes;
}

}  // namespace

std::optional<Stream> Stream::open(const Program& program, std::span<const Argument> arguments, bool raises,
                                   const std::vector<std::size_t>& partitioned) {
  auto opened = program.lazy_calls_->open(arguments, partitioned);
  if (auto* call = std::get_if<LazyCalls::Call>(&opened)) return Stream(std::move(call->plan), std::move(call->reader));
  if (raises) raise(std::get<Failure>(opened).kind, std::get<Failure>(opened).message);
  return std::nullopt;
}

std::vector<Array> Stream::run() const {
  Values known = start();
  for (std::size_t pass = 0; pass < passes(); ++pass) {
    const std::int64_t rows = plan_->passes[pass].dimension.extent.evaluate(reader_->sizes()).value();
    const Values merged = run_rows(pass, known, 0, rows, true);
    known = conclude(pass, std::move(known), merged);
  }
  std::vector<Array> results;
  for (std::optional<Array>& result : finish(known)) results.push_back(std::move(*result));
  return results;
}

const std::vector<std::string>& Stream::obstacles() const { return plan_->obstacles; }
std::size_t Stream::passes() const { return plan_->passes.size(); }

std::vector<Type> Stream::result_types() const {
  const SizeSubstitution sizes(reader_->sizes().begin(), reader_->sizes().end());
  std::vector<Type> types;
  for (const Port& port : plan_->fed->module.outputs) {
    if (!port.target) types.push_back(port.type.map_sizes([&](const Size& size) { return size.substitute(sizes); }));
  }
  return types;
}

std::vector<Stream::RowResult> Stream::row_results(std::size_t pass) const {
  SizeValues one_row = reader_->sizes();
  one_row[*plan_->passes.at(pass).dimension.rows.as_symbol()] = 1;
  const std::vector<Port>& outputs = plan_->fed->module.outputs;
  std::vector<RowResult> results;
  for (std::size_t output = 0, position = 0; output < outputs.size(); position += outputs[output++].target ? 0 : 1) {
    const auto found = plan_->row_results.find(output);
    if (found != plan_->row_results.end() && found->second.pass == pass)
      results.push_back({position, found->second.slot, found->second.axis, found->second.length.evaluate(one_row)});
  }
  return results;
}

std::vector<std::int64_t> Stream::partition_ends(std::size_t pass) const {
  return Chunking(*plan_, pass, *reader_).partition_ends();
}

std::vector<ReadRegion> Stream::regions_of_start() const { return reader_->regions(loaded_boxes(*plan_, *reader_)); }

std::vector<ReadRegion> Stream::regions_of_rows(std::size_t pass, std::int64_t first, std::int64_t end) const {
  return reader_->regions(Chunking(*plan_, pass, *reader_).boxes(first, end));
}

Values Stream::start() const {
  Values known = reader_->read(loaded_boxes(*plan_, *reader_));
  prepare(0, known);
  return known;
}

void Stream::prepare(std::size_t pass, Values& known) const {
  if (pass == passes() || !plan_->passes[pass].prepare) return;
  const Step& step = *plan_->passes[pass].prepare;
  known.merge(by_slot(step, run_step(*plan_, *reader_, step, known)));
}

Values Stream::run_rows(std::size_t pass, const Values& known, std::int64_t first, std::int64_t end,
                        bool shows_progress) const {
  const Pass& own = plan_->passes.at(pass);
  const Chunking chunking(*plan_, pass, *reader_);
  const std::vector<std::int64_t> bounds = chunking.bounds(first, end);
  const auto compute = [&](std::size_t number, Values feeds) {
    const std::int64_t from = bounds[number];
    const Chunk chunk{
        std::move(feeds),
        {{*own.dimension.first.as_symbol(), from}, {*own.dimension.rows.as_symbol(), bounds[number + 1] - from}}};
    try {
      return by_slot(own.chunk, run_step(*plan_, *reader_, own.chunk, known, chunk));
    } catch (const Error& error) {
      if (from == 0 || std::string_view(error.what()).find(" at row ") == std::string_view::npos) throw;
      raise(error.kind(), fmt::format("{} of the chunk that starts at row {}", error.what(), from));
    }
  };
  Progress progress(fmt::format("tracefuse: pass {} of {}", pass + 1, passes()), shows_progress);
  Merger merger(own.merging);
  run_lanes({.chunks = bounds.size() - 1,
             .lanes = chunking.lanes(bounds),
             .may_overlap = [&](std::size_t i) { return chunking.may_overlap(bounds[i], bounds[i + 1]); },
             .read = [&](std::size_t i) { return reader_->read(chunking.boxes(bounds[i], bounds[i + 1])); },
             .compute = compute,
             .take = [&](const Values& results) { merger.add(results); },
             .watch =
                 [&](std::size_t taken) {
                   check_interrupt();
                   progress.show(static_cast<double>(taken) / static_cast<double>(bounds.size() - 1));
                 }});
  return merger.finish();
}

Values Stream::merge(std::size_t pass, std::span<const Values> partials) const {
  Merger merger(plan_->passes.at(pass).merging);
  for (const Values& partial : partials) merger.add(partial);
  return merger.finish();
}

Values Stream::conclude(std::size_t pass, Values known, const Values& merged) const {
  known.insert(merged.begin(), merged.end());
  prepare(pass + 1, known);
  return known;
}

std::vector<std::optional<Array>> Stream::finish(const Values& known) const {
  const std::vector<Array> computed =
      plan_->last ? run_step(*plan_, *reader_, *plan_->last, known) : std::vector<Array>();
  const std::vector<Port>& outputs = plan_->fed->module.outputs;
  std::vector<std::optional<Array>> results;
  auto next = computed.begin();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (outputs[output].target) continue;
    const auto rows = plan_->row_results.find(output);
    if (rows == plan_->row_results.end()) results.emplace_back(*next++);
    else if (known.contains(rows->second.slot)) results.emplace_back(known.at(rows->second.slot));
    else results.emplace_back();
  }
  return results;
}

}  // namespace tracefuse::detail
