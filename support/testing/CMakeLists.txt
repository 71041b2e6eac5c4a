cordon_library(testing
  SOURCES main.cpp process.cpp scratch.cpp
  PUBLIC cordon::support Catch2::Catch2)
target_compile_options(cordon_testing PRIVATE -O0 -U_FORTIFY_SOURCE)
set_source_files_properties(process.cpp scratch.cpp PROPERTIES COMPILE_DEFINITIONS
  "CORDON_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";CORDON_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
