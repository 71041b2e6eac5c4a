cordon_library(policy
  SOURCES
    evaluate.cpp
    feature.cpp
    file_evaluate.cpp
    filter_spec.cpp
    git_request.cpp
    glob.cpp
    kernel_abi.cpp
    kernel_constants.cpp
    lapse_evaluate.cpp
    network_address.cpp
    network_budgets.cpp
    network_evaluate.cpp
    network_path.cpp
    network_rules.cpp
    operation_match.cpp
    policy.cpp
    policy_json.cpp
    record_lookup.cpp
    request_evaluate.cpp
    runtime_evaluate.cpp
    sensitive_paths.cpp
    syscall_groups.cpp
  PUBLIC cordon::support
  PRIVATE nlohmann_json::nlohmann_json)

cordon_test(policy
  SOURCES
    evaluate_test.cpp
    file_evaluate_test.cpp
    kernel_abi_test.cpp
    network_evaluate_test.cpp
    sensitive_paths_test.cpp
  LINK cordon::policy CordonSeccomp)
