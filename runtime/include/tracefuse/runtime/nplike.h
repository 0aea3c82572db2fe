#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefuse/runtime/buffer.h"
#include "tracefuse/runtime/manifest.h"

namespace tracefuse {

/// A back end's reason for declining.
struct WillNotHandle {
  std::string reason;
};

/// Empty where a back end does not decline.
using Refusal = std::optional<WillNotHandle>;

/// One use of an op. Its buffers are row-major and aligned, in the host's byte order.
struct OpCall {
  std::string_view op;
  /// What a custom op was given besides arrays.
  std::string_view parameters{};
  /// Where the buffers are, but for single numbers that the program's caller passed from the host.
  Device device{};
  /// To be read only.
  std::vector<Buffer> operands{};
  /// To be filled, or replaced by others of the same types. A replacement is copied if it is shared or read-only.
  std::vector<Buffer> results{};
  /// For each operand: whether it stands for another library's array, which the back end matched and so expects.
  std::vector<bool> is_callers{};
  /// The user's line and the op, for messages.
  std::string place{};
};

/// One back end's version of one op. Any number of threads may call it at once.
struct Implementation {
  std::function<Refusal(OpCall&)> run{};
  /// Optional. It is asked before each run, and at placement, when there is no data and an unknown size is -1.
  std::function<Refusal(const OpCall&)> accepts{};
  /// If there are any, in place of those of its back end.
  std::vector<std::string> primary_types{};
  /// For one written in Python: the function.
  void* foreign_function = nullptr;
};

using Implementations = std::map<std::string, Implementation, std::less<>>;

/// A family of array types, and the back end that computes on them.
class Nplike {
 public:
  /// It offers `implementations`, and what its manifest does. Throws ValueError for a manifest that is not valid.
  explicit Nplike(Manifest manifest, Implementations implementations = {});
  Nplike(const Nplike&) = delete;
  Nplike& operator=(const Nplike&) = delete;
  virtual ~Nplike() = default;

  [[nodiscard]] const std::string& name() const { return manifest_.name; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] bool computes_on(Device::Kind kind) const;
  [[nodiscard]] bool offers(std::string_view op) const;
  /// Null for an op that it does not offer, or that must be loaded.
  [[nodiscard]] const Implementation* given(std::string_view op) const;

 private:
  Manifest manifest_;
  Implementations implementations_;
};

/// The nplike of an array's values, and that of its offsets and indices.
struct Backend {
  const Nplike& nplike;
  const Nplike& index_nplike;
};

}  // namespace tracefuse
