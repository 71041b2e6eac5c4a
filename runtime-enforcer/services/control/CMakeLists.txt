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
