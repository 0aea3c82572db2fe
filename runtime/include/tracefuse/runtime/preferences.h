#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/runtime/array_type.h"

namespace tracefuse {

/// The user's say in which back end is asked.
struct Preferences {
  /// Asked first, in this order, even if they are opt-in.
  std::vector<std::string> prioritize{};
  std::vector<std::string> block{};
  /// Off, only prioritized back ends are asked where one of them offers the op, and otherwise only the first.
  std::optional<bool> fallback{};

  friend bool operator==(const Preferences&, const Preferences&) = default;
};

/// What became of one candidate.
struct Outcome {
  enum class Verdict : std::uint8_t { chosen, declined, skipped, failed, not_asked };

  std::string backend;
  Verdict verdict = Verdict::not_asked;
  /// Empty for one that is chosen, or not asked because another was.
  std::string reason{};

  [[nodiscard]] std::string_view verdict_name() const;
  [[nodiscard]] std::string str() const;
};

/// One choice of a back end, with every candidate.
struct Decision {
  std::string subject;
  std::vector<Outcome> outcomes{};

  /// The outcomes, on one line.
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string str() const { return subject + ": " + summary(); }
};

namespace detail {

class DecisionLog {
 public:
  void add(const Decision& decision);
  [[nodiscard]] std::vector<Decision> decisions() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Decision> decisions_;
};

/// The class of the arrays that a program's caller passed, where that is another library's.
struct CallersType {
  ArrayType type;
  std::vector<Device::Kind> devices;
  /// The positions of those among the program's inputs.
  std::vector<std::size_t> inputs;

  friend bool operator==(const CallersType&, const CallersType&) = default;
};

/// All that dispatch depends on besides the registry and the arguments.
struct DispatchContext {
  Preferences preferences{};
  std::vector<std::shared_ptr<DecisionLog>> logs{};
  std::shared_ptr<const CallersType> callers_type{};

  /// That of TRACEFUSE_BACKEND_ORDER, which is read once.
  static const DispatchContext& of_environment();
  /// That of this thread.
  static const DispatchContext& current();

  /// What `inner` says comes first. `log`, if there is one, gets decisions as the outer ones do.
  [[nodiscard]] DispatchContext nested(const Preferences& inner, const std::shared_ptr<DecisionLog>& log = {}) const;
  void record(const Decision& decision) const;
};

/// Makes a context, which must outlive it, that of this thread.
class UsingContext {
 public:
  explicit UsingContext(const DispatchContext& context);
  UsingContext(const UsingContext&) = delete;
  UsingContext& operator=(const UsingContext&) = delete;
  ~UsingContext();

 private:
  const DispatchContext* outer_;
};

}  // namespace detail
}  // namespace tracefuse
