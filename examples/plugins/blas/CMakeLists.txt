cmake_minimum_required(VERSION 3.25)
project(tracefuse_blas LANGUAGES CXX)

find_package(tracefuse REQUIRED)
find_package(BLAS REQUIRED)

add_library(tracefuse_blas MODULE blas.cpp)
target_compile_features(tracefuse_blas PRIVATE cxx_std_17)
target_link_libraries(tracefuse_blas PRIVATE tracefuse::plugin BLAS::BLAS)

install(TARGETS tracefuse_blas DESTINATION lib/tracefuse-plugins)
install(FILES blas.toml DESTINATION lib/tracefuse-plugins)
