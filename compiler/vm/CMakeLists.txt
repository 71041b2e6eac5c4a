cordon_library(vm_spec
  SOURCES vm_spec.cpp
  PUBLIC cordon::policy
  PRIVATE nlohmann_json::nlohmann_json)
