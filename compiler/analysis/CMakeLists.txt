cordon_library(analysis
  SOURCES
    diagram.cpp
    filter_diagram.cpp
    prove.cpp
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
