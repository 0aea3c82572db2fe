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
};

/// Whom placement may ask, by the rules of dispatch. Not thread-safe.
class Candidates {
 public:
  /// A `backend` such as "cpu" or "cuda:1" pins one, whatever the preferences; an unknown one throws ValueError.
  Candidates(Registry& registry, const std::optional<std::string>& backend, DispatchContext context = {});

  [[nodiscard]] bool is_pinned() const { return pinned_ != nullptr; }
  /// Whether one that does not compile offers this built-in op.
  [[nodiscard]] bool is_offered(Op op) const;

  /// Asks those that compute on `device` first, but after those that the user puts first. Throws UnsupportedError, with
  /// every reason, if all decline.
  [[nodiscard]] Choice choose(const Module& module, NodeId id, Device device, std::string reason) const;
  /// As `choose`, but also asks those that offer the built-in op without compiling.
  [[nodiscard]] Choice offer(const Module& module, NodeId id, Device device, const SizeValues& known) const;

 private:
  struct Question {
    std::string op;
    Device::Kind kind;
    bool only_compilers;

    friend auto operator<=>(const Question&, const Question&) = default;
  };

  [[nodiscard]] std::vector<Candidate> offering(const Question& question) const;
  [[nodiscard]] const std::vector<Candidate>& ranked(const Question& question) const;
  [[nodiscard]] Choice decide(const Module& module, NodeId id, Device device, bool only_compilers,
                              const SizeValues& known) const;

  Registry& registry_;
  DispatchContext context_;
  const Nplike* pinned_ = nullptr;
  std::optional<Device> pinned_gpu_;
  mutable std::map<Question, std::vector<Candidate>> ranked_;
};

}  // namespace tracefuse::detail
