#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tracefuse/runtime/profile.h"
#include "tracefuse/runtime/region.h"

namespace tracefuse::detail {

struct Placement;

/// What a picture or a report shows. Its texts are the user's own, and not yet escaped for any language.
struct Outline {
  enum class Role : std::uint8_t { arguments, traced, cpu, gpu, other_backend, transfer, control };

  struct Item {
    NodeId id = 0;
    /// Its op, or the name of an argument, or a constant's value.
    std::string label;
    Node node;
    std::vector<std::size_t> operands{};
    std::string reason{};
    /// Where a value is kept that has a buffer.
    std::string storage{};
    std::vector<std::string> outputs{};
    /// All that compute it. It is drawn in the first.
    std::vector<std::size_t> groups{};
    /// The root of the loop that it is drawn in.
    NodeId root = 0;
  };

  /// One fused loop.
  struct Band {
    std::string title;
    /// The user's line that it is run for.
    std::string source{};
    std::vector<std::size_t> items{};
  };

  /// A kernel, or another step.
  struct Group {
    Role role = Role::traced;
    std::string title;
    std::string device{};
    std::vector<Band> bands{};
    KernelListing kernel{};
  };

  bool has_code = false;
  std::vector<Item> items{};
  /// In the order that they run.
  std::vector<Group> groups{};
};

struct Colours {
  const char* name;
  const char* line;
  const char* item;
  const char* ground;
};

Colours colours_of(Outline::Role role);

Outline outline_of(const Graph& graph);
/// `kernels` gives those of a step that is a region.
void add_placement(Outline& outline, const std::string& heading, const Placement& placement,
                   const std::function<std::vector<KernelListing>(std::size_t step)>& kernels);

std::string dot_text(const Outline& outline);
std::string svg_text(const Outline& outline);
std::string html_text(const Outline& outline, const Graph& graph, const std::string& explanation,
                      const std::vector<KernelTiming>& timings);

}  // namespace tracefuse::detail
