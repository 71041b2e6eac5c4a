cordon_library(operator
  SOURCES admission.cpp host_config.cpp signed_bundle.cpp
  PUBLIC cordon::check cordon::store
  PRIVATE cordon::import cordon::review nlohmann_json::nlohmann_json)
