cordon_library(calls
  SOURCES
    attached_call.cpp
    call_client.cpp
    call_facts.cpp
    call_folds.cpp
    call_pipes.cpp
    call_service.cpp
    callers.cpp
    detach.cpp
    server_link.cpp
    server_needs.cpp
  PUBLIC cordon::run)

cordon_test(calls END_TO_END
  SOURCES attribution_run_test.cpp call_client_run_test.cpp calls_run_test.cpp flags_run_test.cpp
          levels_run_test.cpp
  LINK cordon::calls cordon::world cordon::vm_testing nlohmann_json::nlohmann_json)
