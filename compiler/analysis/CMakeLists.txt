cordon_library(analysis
  SOURCES
    blind_alerts.cpp
    block_lints.cpp
    ceilings.cpp
    compare.cpp
    compare_budgets.cpp
    compare_host_files.cpp
    compare_lapses.cpp
    compare_mounts.cpp
    compare_network.cpp
    compare_operations.cpp
    compare_requests.cpp
    compare_runtimes.cpp
    compare_settings.cpp
    compare_syscalls.cpp
    compare_until.cpp
    diagram.cpp
    file_lints.cpp
    filter_diagram.cpp
    glob_trie.cpp
    host_index.cpp
    network_lints.cpp
    operation_search.cpp
    policy_lints.cpp
    prove.cpp
    requests.cpp
    rule_diagram.cpp
    syscall_conflicts.cpp
    syscall_lints.cpp
  PUBLIC cordon::policy)

cordon_test(analysis
  SOURCES
    prove_test.cpp
    syscall_conflicts_test.cpp
    testing/z3_check.cpp
  LINK cordon::bpf_testing PkgConfig::Z3)
