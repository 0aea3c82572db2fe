#pragma once

#include <llvm/Support/Error.h>

#include "tracefuse/ir/errors.h"

namespace tracefuse::detail::cpu {

inline void check(llvm::Error error) {
  if (error) raise(ErrorKind::internal, "LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

}  // namespace tracefuse::detail::cpu
