# A target is its own files and one line of emitters.cpp.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

cordon_library(targets
  SOURCES ${sources}
  PUBLIC cordon::bpf cordon::policy
  PRIVATE cordon::analysis nlohmann_json::nlohmann_json)

cordon_test(targets
  SOURCES ${tests}
  LINK cordon::check cordon::targets nlohmann_json::nlohmann_json)
