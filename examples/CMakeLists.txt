add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE tracefuse::tracefuse Eigen3::Eigen)
tracefuse_configure(quickstart)

add_test(NAME quickstart COMMAND quickstart)
set_tests_properties(quickstart PROPERTIES
  PASS_REGULAR_EXPRESSION "0.09003[0-9]* +0.24472[0-9]* +0.66524.*event 0: 30 50\nevent 1:\nevent 2: 90")
