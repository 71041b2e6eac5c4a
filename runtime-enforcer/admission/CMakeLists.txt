cordon_library(admission
  SOURCES admission.cpp cache_entry.cpp config.cpp plan_cache.cpp program_digest.cpp
          program_version.cpp
  PUBLIC cordon::os cordon::store
  PRIVATE cordon::bpf nlohmann_json::nlohmann_json)

cordon_test(admission END_TO_END SOURCES plan_cache_run_test.cpp LINK cordon::admission cordon::site)

cordon_add_folders()
