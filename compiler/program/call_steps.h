#pragma once

#include <memory>

#include "../place/placement.h"

namespace tracefuse::detail {

/// For the region of a call. A back end that compiles takes a built-in op that a plug-in has declined at run time as a
/// program of its own, which is compiled when that first happens.
std::unique_ptr<Executable> make_call_step(const PlacedRegion& placed);

}  // namespace tracefuse::detail
