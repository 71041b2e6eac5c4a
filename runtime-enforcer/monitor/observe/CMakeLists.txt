# A run reads no .tool file, so their `probes PROGRAM NAME...` facts are built in.
file(GLOB tool_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/policies/std/tools/*.tool")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tool_files})
set(probes "")
foreach(tool_file IN LISTS tool_files)
  file(STRINGS "${tool_file}" facts REGEX "^probes ")
  foreach(fact IN LISTS facts)
    separate_arguments(names UNIX_COMMAND "${fact}")
    list(POP_FRONT names key program)
    foreach(name IN LISTS names)
      string(APPEND probes "{\"${program}\", \"*/${name}\"},\n")
    endforeach()
  endforeach()
endforeach()
file(CONFIGURE OUTPUT probes.inc CONTENT "@probes@" @ONLY)

cordon_library(observe
  SOURCES
    exec_log.cpp
    file_advice.cpp
    file_judge.cpp
    file_log.cpp
    folder_renames.cpp
    live_view.cpp
    loopback_tries.cpp
    observer.cpp
    path_calls.cpp
    routine.cpp
    suspect_log.cpp
    tracee.cpp
    trip.cpp
    tripwire.cpp
    tripwire_files.cpp
  PUBLIC cordon::monitor)
target_include_directories(cordon_observe PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(observe END_TO_END SOURCES observe_run_test.cpp LINK cordon::site)
cordon_test(tripwire END_TO_END SOURCES tripwire_run_test.cpp LINK cordon::site cordon::observe)
cordon_test(routine SOURCES routine_test.cpp LINK cordon::check cordon::observe)
