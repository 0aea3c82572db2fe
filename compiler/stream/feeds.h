#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefuse/program.h"

namespace tracefuse::detail {

/// A `Range` whose numbers each call's sizes give.
struct Interval {
  Size start;
  Size count;
  std::int64_t step = 1;

  friend bool operator==(const Interval&, const Interval&) = default;
};

/// An interval for each axis of a dense array, or for the rows of an Awkward one.
using Window = std::vector<Interval>;
Window whole_window(const Shape& shape);

/// Where an input comes from.
struct Feed {
  std::size_t argument = 0;
  bool is_lazy = false;
  Window window{};
};

/// A graph whose lazy inputs are what is read: stored data, and only the windows of it that are used. Its inputs may
/// lack symbols that the arguments give, and an output's target is the position of an argument.
struct FedModule {
  Module module;
  /// For each input.
  std::vector<Feed> feeds;
  /// Those of the views that became windows.
  std::vector<Obligation> obligations{};
};

/// Puts the wrappers of lazy arguments into the graph. Each argument has one input.
FedModule with_wrappers(const Module& module, std::span<const Argument> arguments);
/// Moves slices up through the graph into the reads of dense lazy inputs. Each distinct window becomes an input.
FedModule with_dense_windows(const FedModule& fed);
/// Narrows each lazy input of Awkward's kind to a range of rows, if only that is used.
FedModule with_row_windows(FedModule fed);

/// Appends an input's nodes. The symbols for its lists' items start with `prefix`.
Port declare_port(Module& module, std::string name, const Type& type, const std::string& prefix);
/// Whether a call's arguments give each of its symbols a value, with no read.
bool is_known_at_call(const Module& module, const Size& size);

}  // namespace tracefuse::detail
