cordon_library(observe
  SOURCES
    exec_log.cpp
    file_advice.cpp
    file_judge.cpp
    file_log.cpp
    folder_renames.cpp
    live_view.cpp
    observer.cpp
    path_calls.cpp
    routine.cpp
    suspect_log.cpp
    tracee.cpp
  PUBLIC cordon::monitor)

cordon_test(observe END_TO_END SOURCES observe_run_test.cpp LINK cordon::site)
cordon_test(routine SOURCES routine_test.cpp LINK cordon::check cordon::observe)
