cordon_library(gvisor
  SOURCES
    guest_calls.cpp
    guest_command.cpp
    guest_link.cpp
    guest_reports.cpp
    outer_sandbox.cpp
    quick_start.cpp
    runsc.cpp
    runsc_streams.cpp
    stream_relay.cpp
  PUBLIC cordon::control cordon::limits cordon::observe
  PRIVATE cordon::admission cordon::targets)

cordon_test(gvisor END_TO_END SOURCES gvisor_run_test.cpp LINK cordon::gvisor cordon::world)
