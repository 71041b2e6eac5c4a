add_executable(probe probe.cpp)
target_include_directories(probe PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(conformance_probe conformance_probe.cpp)
if(NOT CORDON_SANITIZE)
  target_link_options(conformance_probe PRIVATE -static-pie)
endif()
set_target_properties(conformance_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
