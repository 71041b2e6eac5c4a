cordon_library(calls
  SOURCES
    call_client.cpp
    call_folds.cpp
    call_pipes.cpp
    call_service.cpp
    callers.cpp
    detach.cpp
    server_link.cpp
    server_needs.cpp
  PUBLIC cordon::run)

cordon_test(calls END_TO_END
  SOURCES calls_run_test.cpp
  LINK cordon::protocols cordon::site cordon::vm_testing nlohmann_json::nlohmann_json)
