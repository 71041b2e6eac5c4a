cordon_library(monitor
  SOURCES
    cover_watch.cpp
    guards.cpp
    interceptor.cpp
    listener.cpp
    minimum.cpp
    monitor.cpp
    process_info.cpp
    refusals.cpp
    remedy.cpp
    session.cpp
    syscall_log.cpp
    terminal.cpp
    tracer.cpp
  PUBLIC cordon::os cordon::sandbox cordon::store)

cordon_add_folders()
