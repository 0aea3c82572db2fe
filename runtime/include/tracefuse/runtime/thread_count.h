#pragma once

namespace tracefuse::detail {

/// How many threads kernels run on.
int thread_count();
/// From now on, what this thread runs uses no others. Results do not depend on that.
void keep_kernels_on_this_thread();

}  // namespace tracefuse::detail
