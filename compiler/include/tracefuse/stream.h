#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tracefuse/program.h"

namespace tracefuse::detail {

struct Plan;
class FeedReader;

/// What one read takes of a lazy argument, beneath its wrappers. Steps are positive.
struct ReadRegion {
  std::size_t argument = 0;
  std::vector<Range> box;
  std::vector<bool> parts;
};

/// One call with lazy arguments, as passes over their rows. `run` does all of it. The other functions are its parts,
/// for a scheduler that spreads them over processes: the same program and arguments give each the same passes.
class Stream {
 public:
  /// Arrays by a number that the plan gives each.
  using Values = std::map<std::size_t, Array>;

  /// A result that one pass computes row by row.
  struct RowResult {
    std::size_t position = 0;
    std::size_t slot = 0;
    std::size_t axis = 0;
    /// Its length along `axis` for each row of the pass, unless data decide that.
    std::optional<std::int64_t> scale{};
  };

  /// Empty where a guard is false, unless it `raises`. The largest of the `partitioned` arguments streams,
  /// however small it is.
  static std::optional<Stream> open(const Program& program, std::span<const Argument> arguments, bool raises,
                                    const std::vector<std::size_t>& partitioned = {});

  [[nodiscard]] std::vector<Array> run() const;

  /// Empty if no step needs all rows of a streamed argument, or of what is computed from them, at once.
  [[nodiscard]] const std::vector<std::string>& obstacles() const;
  /// Sizes that data decide stay symbols.
  [[nodiscard]] std::vector<Type> result_types() const;
  [[nodiscard]] std::size_t passes() const;
  [[nodiscard]] std::vector<RowResult> row_results(std::size_t pass) const;
  /// Where the pass's partitions end: with the stored pieces of its largest source, or else after a few chunks.
  [[nodiscard]] std::vector<std::int64_t> partition_ends(std::size_t pass) const;
  /// All that `start`, or `run_rows`, reads lies within these.
  [[nodiscard]] std::vector<ReadRegion> regions_of_start() const;
  [[nodiscard]] std::vector<ReadRegion> regions_of_rows(std::size_t pass, std::int64_t first, std::int64_t end) const;

  /// What is known before the first pass.
  [[nodiscard]] Values start() const;
  /// A pass's partial results over some of its rows.
  [[nodiscard]] Values run_rows(std::size_t pass, const Values& known, std::int64_t first, std::int64_t end,
                                bool shows_progress = false) const;
  /// Of partial results in the order of their rows. Row results may be left out.
  [[nodiscard]] Values merge(std::size_t pass, std::span<const Values> partials) const;
  /// What is known after a pass, from its merged results.
  [[nodiscard]] Values conclude(std::size_t pass, Values known, const Values& merged) const;
  /// The results, but for row results that were left out.
  [[nodiscard]] std::vector<std::optional<Array>> finish(const Values& known) const;

 private:
  Stream(std::shared_ptr<const Plan> plan, std::shared_ptr<const FeedReader> reader)
      : plan_(std::move(plan)), reader_(std::move(reader)) {}
  void prepare(std::size_t pass, Values& known) const;

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const FeedReader> reader_;
};

}  // namespace tracefuse::detail
