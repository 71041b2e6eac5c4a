cordon_library(monitor
  SOURCES
    attribution.cpp
    guards.cpp
    interceptor.cpp
    listener.cpp
    minimum.cpp
    monitor.cpp
    outcome.cpp
    process_info.cpp
    quick_stops.cpp
    reaper.cpp
    refusal_summary.cpp
    refusals.cpp
    remedy.cpp
    session.cpp
    signal_relay.cpp
    syscall_log.cpp
    terminal.cpp
    tracer.cpp
  PUBLIC cordon::os cordon::sandbox cordon::screen cordon::store
  PRIVATE cordon::admission)

cordon_test(quick_stops END_TO_END SOURCES quick_stops_run_test.cpp LINK cordon::site cordon::monitor)

cordon_add_folders()
