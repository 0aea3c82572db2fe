#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "tracefuse/program.h"
#include "tracefuse/runtime/binding.h"

namespace tracefuse::detail {

struct FedModule;
struct Plan;
class FeedReader;

/// The plans of one program, each made on first need.
class LazyCalls {
 public:
  struct Call {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const FeedReader> reader;
  };

  LazyCalls(Graph graph, CompileOptions options, Tuning tuning)
      : graph_(std::move(graph)), options_(std::move(options)), tuning_(std::move(tuning)) {}

  /// Checks the arguments and the guards. Only a cached argument is read.
  std::variant<Call, Failure> open(std::span<const Argument> given, const std::vector<std::size_t>& partitioned);

  /// That of the last call, if it had lazy arguments.
  [[nodiscard]] std::shared_ptr<const Plan> last_plan();
  void note_plain_call() { was_lazy_.store(false, std::memory_order_relaxed); }

 private:
  /// The plans for arguments with the same stored types and wrappers.
  struct Family {
    std::string key;
    std::shared_ptr<const FedModule> fed;
    std::map<std::vector<std::optional<std::size_t>>, std::shared_ptr<const Plan>> plans{};
  };

  const Binder& binder();
  Family& family_of(std::span<const Argument> arguments);

  Graph graph_;
  CompileOptions options_;
  Tuning tuning_;

  std::mutex mutex_;
  std::optional<Binder> binder_;
  std::list<Family> families_;  // most recently used first
  std::shared_ptr<const Plan> last_;
  std::atomic<bool> was_lazy_ = false;
};

}  // namespace tracefuse::detail
