cordon_library(admission_checks
  SOURCES host_config.cpp signed_bundle.cpp
  PUBLIC cordon::admission cordon::check cordon::store
  PRIVATE cordon::import)

cordon_helper(admit DYNAMIC SOURCES main.cpp LINK cordon::admission_checks)

cordon_test(admit END_TO_END
  SOURCES host_config_test.cpp signed_bundle_test.cpp LINK cordon::admission_checks cordon::site)
