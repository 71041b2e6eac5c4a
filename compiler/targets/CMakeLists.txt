# A target is its own files and one line of emitters.cpp.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

cordon_library(targets
  SOURCES ${sources}
  PUBLIC cordon::bpf cordon::policy
  PRIVATE cordon::analysis cordon::vm_spec nlohmann_json::nlohmann_json)

# The Python guard is built into the program, as one raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cordon_guard.py)
file(READ cordon_guard.py guard)
file(CONFIGURE OUTPUT cordon_guard.inc CONTENT "R\"cordon(@guard@)cordon\"\n" @ONLY)
set_property(SOURCE python_guard.cpp PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(targets
  SOURCES ${tests}
  LINK cordon::bpf_testing cordon::check cordon::targets nlohmann_json::nlohmann_json)
