cordon_library(store
  SOURCES key_files.cpp layout.cpp ledger.cpp ledger_entry.cpp record.cpp recorder.cpp
          run_checkpoints.cpp
  PUBLIC cordon::journal cordon::signing
  PRIVATE CordonSodium)

cordon_test(store SOURCES recorder_test.cpp LINK cordon::store)
