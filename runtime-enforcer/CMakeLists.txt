cordon_add_folders()

if(CORDON_TESTS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/testdata/probes" probes)
endif()

cordon_test(enforcer END_TO_END
  SOURCES
    launch/covers_run_test.cpp
    launch/files_run_test.cpp
    launch/process_run_test.cpp
    supervise/syscalls_run_test.cpp
    supervise/terminal_run_test.cpp
    tiers/examples_run_test.cpp
    tiers/run_test.cpp
  LINK cordon::site)
