# The text that generated CUDA starts with.
set(prelude_files ../runtime/include/tracefuse/runtime/kernel_abi.h cuda/prelude/arithmetic.cuh cuda/prelude/group.cuh
                  cuda/prelude/tasks.cuh cuda/prelude/product.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude_files})
set(PRELUDE "")
foreach(file IN LISTS prelude_files)
  file(READ "${file}" text)
  string(REPLACE "#pragma once\n\n" "" text "${text}")
  string(APPEND PRELUDE "${text}\n")
endforeach()
configure_file(cuda/prelude.cpp.in prelude.cpp @ONLY)

# The report's page, around its data.
foreach(language html css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${language})
  file(READ report/page.${language} PAGE_${language})
endforeach()
configure_file(report/page.cpp.in page.cpp @ONLY)

tracefuse_add_layer(tracefuse_compiler
  "${CMAKE_CURRENT_BINARY_DIR}/page.cpp"
  "${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp"
  cache/build_id.cpp
  cache/disk_cache.cpp
  cpu/emit_access.cpp
  cpu/emit_arithmetic.cpp
  cpu/emit_kernel.cpp
  cpu/generate.cpp
  cpu/jit.cpp
  cpu/kernel_cache.cpp
  cpu/node_marks.cpp
  cpu/nplike.cpp
  cpu/prefetcher.cpp
  cuda/emit_kernel.cpp
  cuda/emit_pipeline.cpp
  cuda/nplike.cpp
  cuda/nvrtc.cpp
  expression/awkward_functions.cpp
  expression/expression.cpp
  expression/functions.cpp
  expression/numpy_functions.cpp
  expression/object.cpp
  expression/operators.cpp
  expression/parser.cpp
  expression/source_text.cpp
  expression/tabled_functions.cpp
  expression/tokens.cpp
  lower/accumulator.cpp
  lower/builder.cpp
  lower/combination_walks.cpp
  lower/context.cpp
  lower/dense_stage.cpp
  lower/expressions.cpp
  lower/float16.cpp
  lower/list_formulas.cpp
  lower/list_reduction.cpp
  lower/list_selection.cpp
  lower/list_sort.cpp
  lower/loop_ir.cpp
  lower/lower.cpp
  lower/merge.cpp
  lower/ragged_stage.cpp
  lower/scaled_float.cpp
  lower/scattered_reduction.cpp
  lower/share_kernels.cpp
  lower/short_lists.cpp
  lower/transposing_stage.cpp
  passes/common_subexpressions.cpp
  passes/dead_code.cpp
  passes/fold_constants.cpp
  passes/fuse.cpp
  passes/indices.cpp
  passes/locality.cpp
  passes/optimize.cpp
  passes/overwrites.cpp
  passes/plan_buffers.cpp
  passes/rewriter.cpp
  passes/schedule.cpp
  passes/settle_sizes.cpp
  passes/simplify.cpp
  passes/stored_nodes.cpp
  passes/updates.cpp
  place/choices.cpp
  place/last_uses.cpp
  place/nplikes.cpp
  place/offers.cpp
  place/placement.cpp
  place/report.cpp
  place/status.cpp
  place/uploads.cpp
  program/call_steps.cpp
  program/program.cpp
  program/variant.cpp
  report/dot.cpp
  report/html.cpp
  report/outline.cpp
  report/report.cpp
  report/svg.cpp
  stream/chunk_sizes.cpp
  stream/chunking.cpp
  stream/dense_windows.cpp
  stream/feed_reader.cpp
  stream/lanes.cpp
  stream/lazy.cpp
  stream/lazy_calls.cpp
  stream/merging.cpp
  stream/plan.cpp
  stream/progress.cpp
  stream/report.cpp
  stream/row_windows.cpp
  stream/step.cpp
  stream/stream.cpp
  stream/twins.cpp
  stream/wrappers.cpp
  trace/broadcasting.cpp
  trace/calculus.cpp
  trace/combinatorics.cpp
  trace/complex_math.cpp
  trace/complex_parts.cpp
  trace/contraction.cpp
  trace/control.cpp
  trace/creation.cpp
  trace/custom_op.cpp
  trace/dense.cpp
  trace/elementwise.cpp
  trace/groups.cpp
  trace/histogram.cpp
  trace/indexing.cpp
  trace/layouts.cpp
  trace/linalg.cpp
  trace/list_indexing.cpp
  trace/lists.cpp
  trace/manipulation.cpp
  trace/merging.cpp
  trace/missing.cpp
  trace/opaque.cpp
  trace/ordering.cpp
  trace/ports.cpp
  trace/promotion.cpp
  trace/recorder.cpp
  trace/records.cpp
  trace/reducers.cpp
  trace/searching.cpp
  trace/shapes.cpp
  trace/sharing.cpp
  trace/statistics.cpp
  trace/structure.cpp
  trace/trace.cpp
  trace/transfers.cpp
  trace/ufunc_methods.cpp
  trace/ufuncs.cpp
  trace/value.cpp
  trace/writes.cpp
)
target_link_libraries(tracefuse_compiler PUBLIC tracefuse_ir tracefuse_runtime PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(tracefuse_compiler SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}" "${RAPIDJSON_INCLUDE_DIR}")

# Only these files see LLVM's headers.
set_source_files_properties(cpu/emit_access.cpp cpu/emit_arithmetic.cpp cpu/emit_kernel.cpp cpu/generate.cpp cpu/jit.cpp
  cpu/node_marks.cpp cpu/prefetcher.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${LLVM_INCLUDE_DIR}")
if(StaticLLVM_HAS_AARCH64)
  set_source_files_properties(cpu/generate.cpp PROPERTIES COMPILE_DEFINITIONS TRACEFUSE_EMITS_AARCH64)
endif()
