tracefuse_add_layer(tracefuse_runtime
  src/array.cpp
  src/binding.cpp
  src/blocks.cpp
  src/buffer.cpp
  src/frame.cpp
  src/joiner.cpp
  src/memory_pool.cpp
  src/pipeline.cpp
  src/reference/dense.cpp
  src/reference/nplike.cpp
  src/reference/ragged.cpp
  src/registry.cpp
  src/scratch.cpp
  src/stats.cpp
  src/threads.cpp
)
target_link_libraries(tracefuse_runtime PUBLIC tracefuse_ir PRIVATE Eigen3::Eigen TBB::tbb)
