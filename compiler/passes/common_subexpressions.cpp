#include "common_subexpressions.h"

#include "rewriter.h"

namespace tracefuse::detail {

Module merge_common_subexpressions(const Module& module) {
  return Rewriter::rewrite(module, {.merge_equal_nodes = true});
}

}  // namespace tracefuse::detail
