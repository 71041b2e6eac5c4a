# A target is its own files and one line of emitters.cpp.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

cordon_library(targets
  SOURCES ${sources}
  PUBLIC cordon::bpf cordon::policy
  PRIVATE cordon::analysis cordon::vm_spec nlohmann_json::nlohmann_json)

# These programs are built into ours, each as one raw string.
foreach(file cordon_guard.py covers.awk)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  get_filename_component(name ${file} NAME_WE)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"cordon(@text@)cordon\"\n" @ONLY)
endforeach()
target_include_directories(cordon_targets PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(targets
  SOURCES ${tests}
  LINK cordon::bpf_testing cordon::check cordon::targets nlohmann_json::nlohmann_json)
