# `cordon` holds only the commands in run/, so that it starts quickly. For any other command it
# executes the program of that command's folder. A command registers itself, so adding one is adding
# a file.
cordon_library(cli
  SOURCES command.cpp help.cpp main.cpp programs.cpp
  PUBLIC cordon::support
  PRIVATE CLI11::CLI11)

get_property(libraries GLOBAL PROPERTY CORDON_LIBRARIES)
list(APPEND libraries nlohmann_json::nlohmann_json)

foreach(folder run audit compiler)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  if(folder STREQUAL "run")
    cordon_program(cordon SOURCES ${sources}
                   LINK cordon::calls cordon::cli cordon::mcp cordon::serve cordon::snapshots)
    set_target_properties(cordon PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
    add_dependencies(cordon helpers)
    continue()
  endif()
  cordon_helper(${folder} DYNAMIC SOURCES ${sources} LINK ${libraries})
  set(commands "${PROJECT_BINARY_DIR}/libexec/cordon/${folder}.commands")
  add_custom_command(TARGET ${folder}_helper POST_BUILD BYPRODUCTS "${commands}"
                     COMMAND ${folder}_helper --write-commands "${commands}")
  install(FILES "${commands}" DESTINATION libexec/cordon COMPONENT runtime)
endforeach()

list(REMOVE_ITEM libraries cordon::cli)
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
foreach(test IN LISTS tests)
  string(REGEX REPLACE "^(.*/)?(.*)_test\\.cpp$" "\\2_command" name "${test}")
  cordon_test(${name} END_TO_END SOURCES ${test} LINK cordon::world ${libraries})
endforeach()
