cordon_library(control
  SOURCES
    approver.cpp
    broker.cpp
    control_client.cpp
    control_service.cpp
    reload.cpp
    writable_trees.cpp
  PUBLIC cordon::monitor cordon::protocols
  PRIVATE cordon::admission cordon::journal nlohmann_json::nlohmann_json)

cordon_test(control SOURCES broker_test.cpp writable_trees_test.cpp
  LINK cordon::admission cordon::control)
cordon_test(control_run END_TO_END SOURCES control_run_test.cpp LINK cordon::world)
