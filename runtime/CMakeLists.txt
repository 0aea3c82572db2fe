tracefuse_add_layer(tracefuse_runtime
  src/array.cpp
  src/arrow.cpp
  src/binding.cpp
  src/blocks.cpp
  src/buffer.cpp
  src/builder.cpp
  src/copy.cpp
  src/cuda/blas.cpp
  src/cuda/cuda.cpp
  src/cuda/driver.cpp
  src/cuda/geometry.cpp
  src/cuda/gpu.cpp
  src/cuda/grid_executable.cpp
  src/cuda/grid_run.cpp
  src/cuda/libraries.cpp
  src/cuda/matmul.cpp
  src/dispatch/array_type.cpp
  src/dispatch/asking.cpp
  src/dispatch/calls.cpp
  src/dispatch/discovery.cpp
  src/dispatch/manifest.cpp
  src/dispatch/nplike.cpp
  src/dispatch/preferences.cpp
  src/dispatch/ranking.cpp
  src/dispatch/registry.cpp
  src/dispatch/shared_library.cpp
  src/dispatch/versions.cpp
  src/environment.cpp
  src/execution.cpp
  src/frame.cpp
  src/guard_pages.cpp
  src/interrupts.cpp
  src/joiner.cpp
  src/lazy/backend_array.cpp
  src/lazy/lazy_array.cpp
  src/lazy/rows.cpp
  src/lazy/selection.cpp
  src/lazy/split_key.cpp
  src/lazy/subscript.cpp
  src/memory_limit.cpp
  src/memory_pool.cpp
  src/npy/file_bytes.cpp
  src/npy/header.cpp
  src/npy/source.cpp
  src/npy/writer.cpp
  src/npy/zip_bytes.cpp
  src/pipeline.cpp
  src/plan_buffers.cpp
  src/prepared_call.cpp
  src/profile.cpp
  src/reference/dense.cpp
  src/reference/nplike.cpp
  src/reference/ragged.cpp
  src/replacement.cpp
  src/routines/matmul.cpp
  src/routines/sort.cpp
  src/scratch.cpp
  src/stats.cpp
  src/tally.cpp
  src/threads.cpp
  src/transfer.cpp
  src/views.cpp
)
target_link_libraries(tracefuse_runtime PUBLIC tracefuse_ir PRIVATE Eigen3::Eigen Threads::Threads ${HIGHWAY_SORT_LIBRARY}
                      ${MINIZIP_LIBRARY} ${CMAKE_DL_LIBS})
# As headers only, so that users need no library of it.
target_include_directories(tracefuse_runtime SYSTEM PRIVATE "${TOML_INCLUDE_DIR}")

# The library is built for any processor, so Eigen's product gets a build for each instruction set.
function(add_tile_product instruction_set)
  set(target tracefuse_product_${instruction_set})
  tracefuse_add_layer(${target} src/routines/tile_product.cpp)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE TRACEFUSE_INSTRUCTION_SET=${instruction_set}
                             Eigen=Eigen_${instruction_set})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_sources(tracefuse PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

add_tile_product(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_tile_product(avx2 -mavx2 -mfma)
  # GCC 12 warns inside its own AVX-512 header.
  add_tile_product(avx512 -mavx512f -mavx512dq -mavx512vl -mfma -Wno-uninitialized)
endif()
