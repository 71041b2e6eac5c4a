cordon_library(gvisor
  SOURCES
    frame.cpp
    guest_calls.cpp
    guest_link.cpp
    protocol.cpp
    quick_start.cpp
    runsc.cpp
    stream_relay.cpp
  PUBLIC cordon::control cordon::limits cordon::observe
  PRIVATE cordon::plan_cache cordon::targets)

cordon_helper(gvisor_init
  SOURCES
    init/main.cpp init/start.cpp init/terminal_requests.cpp init/tracer.cpp protocol.cpp
    ../control/wire.cpp)

cordon_test(gvisor END_TO_END SOURCES gvisor_run_test.cpp LINK cordon::gvisor cordon::world)
