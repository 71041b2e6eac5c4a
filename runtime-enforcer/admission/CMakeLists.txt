cordon_library(admission
  SOURCES
    admission.cpp
    cache_entry.cpp
    config.cpp
    host_config.cpp
    plan_cache.cpp
    program_version.cpp
    signed_bundle.cpp
  PUBLIC cordon::check cordon::store
  PRIVATE cordon::bpf cordon::import nlohmann_json::nlohmann_json)

cordon_test(admission END_TO_END
  SOURCES host_config_test.cpp plan_cache_run_test.cpp signed_bundle_test.cpp
  LINK cordon::admission cordon::site)
