cordon_library(import
  SOURCES
    condition_text.cpp
    firecracker.cpp
    import.cpp
    json_node.cpp
    libseccomp_order.cpp
    libseccomp_run.cpp
    minijail.cpp
    minijail_line.cpp
    narrow.cpp
    oci.cpp
    policy_text.cpp
    profile.cpp
  PUBLIC cordon::policy
  PRIVATE cordon::analysis cordon::bpf cordon::check nlohmann_json::nlohmann_json CordonSeccomp)

cordon_test(import
  SOURCES
    agreement_test.cpp
    import_test.cpp
  LINK cordon::bpf cordon::check cordon::import nlohmann_json::nlohmann_json CordonSeccomp)
