tracefuse_add_layer(tracefuse_compiler
  cpu/emit_arithmetic.cpp
  cpu/emit_gather.cpp
  cpu/emit_kernel.cpp
  cpu/jit.cpp
  cpu/kernel_cache.cpp
  cpu/nplike.cpp
  lower/accumulator.cpp
  lower/builder.cpp
  lower/context.cpp
  lower/dense_stage.cpp
  lower/expressions.cpp
  lower/loop_ir.cpp
  lower/lower.cpp
  lower/ragged_stage.cpp
  passes/common_subexpressions.cpp
  passes/dead_code.cpp
  passes/fold_constants.cpp
  passes/fuse.cpp
  passes/locality.cpp
  passes/optimize.cpp
  passes/plan_buffers.cpp
  passes/rewriter.cpp
  passes/schedule.cpp
  passes/settle_sizes.cpp
  passes/simplify.cpp
  passes/stored_nodes.cpp
  place/nplikes.cpp
  place/placement.cpp
  program/program.cpp
  program/variant.cpp
  trace/broadcasting.cpp
  trace/elementwise.cpp
  trace/indexing.cpp
  trace/list_indexing.cpp
  trace/lists.cpp
  trace/promotion.cpp
  trace/recorder.cpp
  trace/reducers.cpp
  trace/shapes.cpp
  trace/structure.cpp
  trace/trace.cpp
  trace/ufuncs.cpp
  trace/value.cpp
)
target_link_libraries(tracefuse_compiler PUBLIC tracefuse_ir tracefuse_runtime)

# Only these files see LLVM's headers.
set_source_files_properties(cpu/emit_arithmetic.cpp cpu/emit_gather.cpp cpu/emit_kernel.cpp cpu/jit.cpp PROPERTIES
  COMPILE_OPTIONS "-isystem;${LLVM_INCLUDE_DIR}")
