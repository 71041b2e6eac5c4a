cordon_add_folders()

if(CORDON_TESTS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/testdata/probes" probes)
endif()

cordon_test(enforcer END_TO_END
  SOURCES
    monitor/syscalls_run_test.cpp
    monitor/terminal_run_test.cpp
    run/examples_run_test.cpp
    run/run_test.cpp
    sandbox/covers_run_test.cpp
    sandbox/files_run_test.cpp
    sandbox/process_run_test.cpp
  LINK cordon::site)
