add_executable(cordon
  check.cpp
  command.cpp
  main.cpp)
target_link_libraries(cordon PRIVATE
  CLI11::CLI11
  cordon::check
  cordon::support)
set_target_properties(cordon PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
