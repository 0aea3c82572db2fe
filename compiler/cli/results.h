#pragma once

#include <string>
#include <vector>

#include "json_document.h"
#include "tracefuse/ir/graph.h"

namespace tracefuse::cli {

struct Result {
  std::string name;
  Array array;
};

/// The graph's outputs that a call returns.
std::vector<detail::Port> returned_ports(const Graph& graph);
/// Throws unless `paths` can hold the results, so that no work is lost: one for each, or one .npz or .json for all.
void check_destinations(const std::vector<detail::Port>& results, const std::vector<std::string>& paths);
/// Each file is replaced only once the new one is complete.
void save_results(const std::vector<Result>& results, const JsonValues& json, const std::vector<std::string>& paths);
void print_results(const std::vector<Result>& results, const JsonValues& json, bool as_json);

}  // namespace tracefuse::cli
