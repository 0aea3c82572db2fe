#pragma once

#include <set>

#include "arguments.h"
#include "commands.h"

namespace tracefuse::cli {

/// The graph that a command line names, and the data that it gives.
class Job {
 public:
  explicit Job(const Options& options);

  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const JsonValues& json() const { return json_; }
  /// For each input of the graph. Throws ValueError if one has only a type.
  [[nodiscard]] std::vector<Argument> data() const;

 private:
  void trace(const std::string& text, const std::string& name, const Options& options);
  void parse_ir(const std::string& text, const std::string& name, const Options& options);
  [[nodiscard]] const NamedArgument* find(const std::string& name) const;

  JsonValues json_;
  std::vector<NamedArgument> arguments_;
  /// Given by name, and so perhaps misspelt.
  std::set<std::string> unused_;
  std::optional<Graph> graph_;
};

}  // namespace tracefuse::cli
