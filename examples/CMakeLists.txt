add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE tracefuse::tracefuse Eigen3::Eigen)
tracefuse_configure(quickstart)

# The tests build this plug-in on its own, against the installed package. Here it only meets the warnings and linters.
add_library(blas_plugin_source OBJECT plugins/blas/blas.cpp)
target_link_libraries(blas_plugin_source PRIVATE tracefuse::plugin)
tracefuse_configure(blas_plugin_source)

add_test(NAME quickstart COMMAND quickstart)
set_tests_properties(quickstart PROPERTIES
  PASS_REGULAR_EXPRESSION "0.09003[0-9]* +0.24472[0-9]* +0.66524.*event 0: 30 50\nevent 1:\nevent 2: 90")
