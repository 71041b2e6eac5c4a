cordon_library(supervise
  SOURCES
    cover_watch.cpp
    event_loop.cpp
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
  PUBLIC cordon::launch cordon::store)
