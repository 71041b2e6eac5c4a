cordon_library(testing
  SOURCES main.cpp process.cpp scratch.cpp
  PUBLIC cordon::support Catch2::Catch2)
set_source_files_properties(process.cpp scratch.cpp PROPERTIES COMPILE_DEFINITIONS
  "CORDON_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";CORDON_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
