#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../place/placement.h"
#include "../report/outline.h"
#include "tracefuse/program.h"
#include "tracefuse/runtime/prepared_call.h"

namespace tracefuse::detail {

/// What the code for a call assumes beyond the graph's types.
struct Assumptions {
  /// For each part of each input.
  std::vector<Layout> layouts;
  /// For each input.
  std::vector<Device> devices;
  SizeValues sizes;
  Preferences preferences{};
  std::optional<CallersType> callers_type{};

  friend bool operator==(const Assumptions&, const Assumptions&) = default;
};

/// A graph optimised, placed and compiled under one set of assumptions.
class Variant {
 public:
  /// It is placed under this thread's dispatch context, which `assumptions` must describe.
  Variant(const Graph& graph, Assumptions assumptions, const CompileOptions& options, const Tuning& tuning);

  [[nodiscard]] const Assumptions& assumptions() const { return assumptions_; }
  [[nodiscard]] std::vector<Array> run(Binding binding) const;
  [[nodiscard]] std::optional<PreparedCall> prepare(Binding binding) const;
  [[nodiscard]] std::string dump(std::string_view stage) const;
  [[nodiscard]] std::string explain() const;
  void add_to(Outline& outline, const std::string& heading) const;

 private:
  [[nodiscard]] std::map<NodeId, Layout> layouts_on(Device device) const;
  [[nodiscard]] std::optional<std::string> find_stage(std::string_view stage) const;
  [[nodiscard]] std::string passes_text() const;
  void write_stages(const Graph& graph, const std::string& folder) const;

  Assumptions assumptions_;
  /// For each op that a plug-in offers, and did not get.
  std::vector<Decision> declined_;
  /// What the passes start from.
  Module offered_;
  bool fast_math_;
  Placement placement_;
  /// For each step; null for a transfer.
  std::vector<std::unique_ptr<Executable>> executables_;
};

}  // namespace tracefuse::detail
