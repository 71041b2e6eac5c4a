add_subdirectory(http)
cordon_library(http_client SOURCES http_client.cpp PUBLIC cordon::support)

cordon_library(export
  SOURCES clickhouse.cpp clickhouse_source.cpp ocsf.cpp ship.cpp
  PUBLIC cordon::review
  PRIVATE cordon::http_client)

cordon_test(export SOURCES clickhouse_test.cpp ocsf_test.cpp LINK cordon::export)
if(CORDON_TESTS)  # Beside `cordon`, where it finds libexec/cordon/http.
  add_dependencies(export_test http_helper)
  set_target_properties(export_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
