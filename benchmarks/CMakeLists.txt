add_executable(dispatch_benchmark dispatch.cpp)
target_link_libraries(dispatch_benchmark PRIVATE tracefuse::tracefuse)
tracefuse_configure(dispatch_benchmark)

add_executable(eigen_benchmark eigen.cpp)
target_link_libraries(eigen_benchmark PRIVATE tracefuse::tracefuse Eigen3::Eigen)
find_package(TBB REQUIRED)
add_library(floors MODULE floors.cpp)
target_link_libraries(floors PRIVATE TBB::tbb)
foreach(peer eigen_benchmark floors)
  tracefuse_configure(${peer})
  # The peers get all that their compiler can give. GCC 12 warns inside its own AVX-512 header.
  target_compile_options(${peer} PRIVATE -O3 -march=native -ffp-contract=fast -Wno-uninitialized)
endforeach()
