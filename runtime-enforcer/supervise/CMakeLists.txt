cordon_library(supervise
  SOURCES
    cover_watch.cpp
    guards.cpp
    listener.cpp
    monitor.cpp
    process_info.cpp
    remedy.cpp
    syscall_log.cpp
    terminal.cpp
    tracer.cpp
  PUBLIC cordon::launch cordon::store)
