cordon_library(targets
  SOURCES
    bundle.cpp
    bundle_folder.cpp
    cgroup.cpp
    lower.cpp
    plan_digest.cpp
  PUBLIC cordon::bpf cordon::policy
  PRIVATE nlohmann_json::nlohmann_json)

cordon_test(targets
  SOURCES
    bundle_folder_test.cpp
    lower_test.cpp
  LINK cordon::check cordon::targets)
