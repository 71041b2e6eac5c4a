cordon_library(operator
  SOURCES admission.cpp host_config.cpp signed_bundle.cpp
  PUBLIC cordon::check cordon::store
  PRIVATE cordon::import cordon::plan_cache nlohmann_json::nlohmann_json)

cordon_test(operator END_TO_END
  SOURCES host_config_test.cpp signed_bundle_test.cpp
  LINK cordon::operator cordon::site)
