#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tracefuse/ir/graph.h"
#include "tracefuse/runtime/dispatch.h"

namespace tracefuse::detail {

/// A back end and the device that it runs on.
struct Site {
  const Nplike* nplike = nullptr;
  Device device{};
  /// A call fuses with nothing, so it has a site of its own.
  std::optional<NodeId> call{};

  /// "cpu", or "cuda:0".
  [[nodiscard]] std::string str() const;
  friend bool operator==(const Site&, const Site&) = default;
};

struct Choice {
  Site site;
  /// Why it was asked when it was.
  std::string reason;
  Decision decision{};
  /// For a call: all candidates. Those with no outcome are asked in turn on each run.
  std::vector<Candidate> candidates{};
  /// For each operand of a call: whether it is of the caller's type.
  std::vector<bool> is_callers{};
};

std::vector<bool> flags_of(const std::vector<NodeId>& nodes, const std::vector<bool>& by_node);

/// Whom placement may ask, by the rules of dispatch. Not thread-safe.
class Candidates {
 public:
  /// A `backend` such as "cpu" or "cuda:1" pins one, whatever the preferences; an unknown one throws ValueError.
  Candidates(Registry& registry, const std::optional<std::string>& backend, DispatchContext context = {});

  [[nodiscard]] bool is_pinned() const { return pinned_ != nullptr; }
  /// Whether one that does not compile offers this built-in op.
  [[nodiscard]] bool is_offered(Op op) const;

  /// By node: whether it is computed from one of the arrays of another library that the caller passed.
  [[nodiscard]] std::vector<bool> find_callers_values(const Module& module) const;

  /// Asks those that compute on `device` first, but after those that the user puts first. Throws UnsupportedError, with
  /// every reason, if all decline. A call also needs to know which operands are the caller's.
  [[nodiscard]] Choice choose(const Module& module, NodeId id, Device device, std::string reason,
                              const std::vector<bool>& is_callers = {}) const;
  /// As for a call, also asks those that offer a built-in op without compiling.
  [[nodiscard]] Choice offer(const Module& module, NodeId id, Device device, const std::vector<bool>& is_callers,
                             const SizeValues& known) const;

 private:
  struct Question {
    std::string op;
    Device::Kind kind = Device::Kind::host;
    bool only_compilers = false;
    /// Among the operands that choose the back end.
    bool has_callers = false;
    bool has_plain = false;

    friend auto operator<=>(const Question&, const Question&) = default;
  };

  static Question question_of(const Module& module, const Node& node, Device device,
                              const std::vector<bool>& is_callers);
  [[nodiscard]] std::vector<std::vector<ArrayType>> type_sets(const Question& question, Device::Kind kind) const;
  [[nodiscard]] std::vector<Candidate> offering(const Question& question) const;
  [[nodiscard]] const std::vector<Candidate>& ranked(const Question& question) const;
  [[nodiscard]] Choice decide(const Module& module, NodeId id, Device device, const Question& question,
                              const SizeValues& known) const;

  Registry& registry_;
  DispatchContext context_;
  const Nplike* pinned_ = nullptr;
  std::optional<Device> pinned_gpu_;
  mutable std::map<Question, std::vector<Candidate>> ranked_;
};

}  // namespace tracefuse::detail
