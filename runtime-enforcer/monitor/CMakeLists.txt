cordon_library(monitor
  SOURCES
    guards.cpp
    interceptor.cpp
    listener.cpp
    minimum.cpp
    monitor.cpp
    outcome.cpp
    process_info.cpp
    reaper.cpp
    refusal_summary.cpp
    refusals.cpp
    remedy.cpp
    session.cpp
    signal_relay.cpp
    syscall_log.cpp
    terminal.cpp
    tracer.cpp
  PUBLIC cordon::os cordon::sandbox cordon::screen cordon::store)

cordon_add_folders()
