#include "optimize.h"

#include "common_subexpressions.h"
#include "dead_code.h"
#include "fold_constants.h"
#include "settle_sizes.h"
#include "simplify.h"

namespace tracefuse::detail {

Module optimize(const Module& module, const SizeValues& known, bool fast_math, const PassObserver& observe) {
  Module current;
  const auto advance = [&](const char* pass, Module next) {
    try {
      verify(next);
    } catch (const ValueError& error) {
      raise(ErrorKind::internal, std::string(pass) + " made an " + error.what());
    }
    current = std::move(next);
    if (observe) observe(pass, current);
  };
  advance("settling sizes", settle_sizes(module, known));
  advance("constant folding", fold_constants(current));
  advance("simplification", simplify(current, fast_math));
  advance("constant folding", fold_constants(current));
  advance("merging common subexpressions", merge_common_subexpressions(current));
  advance("removing dead code", without_dead_code(current));
  return current;
}

}  // namespace tracefuse::detail
