cordon_library(verify
  SOURCES catalog.cpp findings.cpp held_checkpoints.cpp journal_scan.cpp key_history.cpp prune.cpp
          run_bundle.cpp run_check.cpp verify.cpp
  PUBLIC cordon::store)

cordon_test(verify SOURCES crash_test.cpp upkeep_test.cpp verify_test.cpp LINK cordon::verify)
