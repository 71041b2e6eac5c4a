cordon_library(protocols
  SOURCES
    approval.cpp
    call_checks.cpp
    call_request.cpp
    control_socket.cpp
    gateway_protocol.cpp
    gateway_report.cpp
    gvisor_checks.cpp
  PUBLIC cordon::os
  PRIVATE cordon::journal cordon::store nlohmann_json::nlohmann_json)

cordon_test(protocols SOURCES protocols_test.cpp LINK cordon::protocols)

cordon_add_folders()
