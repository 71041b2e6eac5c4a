# What is known of each tool is built into the program, as one raw string for each file.
file(GLOB tool_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/policies/std/tools/*.tool")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tool_files})
set(tool_entries "")
foreach(tool_file IN LISTS tool_files)
  cmake_path(GET tool_file STEM LAST_ONLY stem)
  file(READ "${tool_file}" text)
  string(APPEND tool_entries "{\"${stem}\", ParseFacts(R\"tool(${text})tool\")},\n")
endforeach()
file(CONFIGURE OUTPUT tools.inc CONTENT "@tool_entries@" @ONLY)

cordon_library(starter
  SOURCES project.cpp starter_policy.cpp tool_survey.cpp tools.cpp
  PUBLIC cordon::support
  PRIVATE cordon::check cordon::format cordon::syntax)
target_include_directories(cordon_starter PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
