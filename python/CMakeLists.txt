find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NB_DOMAIN tracefuse
                    bindings/awkward.cpp bindings/conversions.cpp bindings/dense.cpp bindings/devices.cpp
                    bindings/dispatch.cpp bindings/lazy.cpp bindings/module.cpp bindings/repeats.cpp
                    bindings/tracing.cpp)
target_link_libraries(_core PRIVATE tracefuse Python::NumPy)
target_compile_definitions(_core PRIVATE TRACEFUSE_VERSION="${PROJECT_VERSION}")
tracefuse_configure(_core)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION tracefuse)
endif()
