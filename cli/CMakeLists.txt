# A command registers itself, so adding one is adding a file.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

get_property(libraries GLOBAL PROPERTY CORDON_LIBRARIES)
add_executable(cordon ${sources})
target_link_libraries(cordon PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${libraries})
set_target_properties(cordon PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

foreach(test IN LISTS tests)
  string(REGEX REPLACE "_test\\.cpp$" "_command" name "${test}")
  cordon_test(${name} END_TO_END
    SOURCES ${test} LINK cordon::site nlohmann_json::nlohmann_json ${libraries})
endforeach()
