add_executable(cordon
  check.cpp
  audit.cpp audit_query.cpp audit_runs.cpp audit_verify.cpp
  command.cpp
  compile.cpp
  import.cpp
  main.cpp
  run.cpp)
target_link_libraries(cordon PRIVATE
  CLI11::CLI11
  nlohmann_json::nlohmann_json
  cordon::check
  cordon::import
  cordon::targets
  cordon::review
  cordon::support
  cordon::tiers)
set_target_properties(cordon PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

cordon_test(audit END_TO_END SOURCES audit_test.cpp LINK cordon::store)
cordon_test(compile END_TO_END SOURCES compile_test.cpp LINK nlohmann_json::nlohmann_json)
cordon_test(check_command END_TO_END SOURCES check_test.cpp)
cordon_test(import_command END_TO_END SOURCES import_test.cpp)
