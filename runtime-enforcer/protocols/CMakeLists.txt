cordon_library(protocols
  SOURCES
    approval.cpp
    call_request.cpp
    control_socket.cpp
    gateway_protocol.cpp
    gateway_report.cpp
    gvisor_protocol.cpp
    rule_fields.cpp
  PUBLIC cordon::os
  PRIVATE cordon::journal cordon::store nlohmann_json::nlohmann_json)

cordon_add_folders()
