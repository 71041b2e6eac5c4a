cordon_library(control
  SOURCES
    approval.cpp
    approver.cpp
    broker.cpp
    control_client.cpp
    control_service.cpp
    control_socket.cpp
    reload.cpp
    rule_fields.cpp
    shell_command.cpp
    wire.cpp
    writable_trees.cpp
  PUBLIC cordon::supervise
  PRIVATE cordon::journal cordon::operator nlohmann_json::nlohmann_json)
