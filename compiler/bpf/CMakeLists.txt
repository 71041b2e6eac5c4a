cordon_library(bpf
  SOURCES
    argument_tree.cpp
    bounded.cpp
    call_table.cpp
    compile.cpp
    decision_graph.cpp
    disassemble.cpp
    formula.cpp
    interpret.cpp
    interval_diagram.cpp
    layout.cpp
    libseccomp.cpp
    libseccomp_filter.cpp
    optimise.cpp
    range_tree.cpp
    value_tree.cpp
  PUBLIC cordon::policy
  PRIVATE cordon::analysis CordonSeccomp)

if(CORDON_TESTS)
  cordon_library(bpf_testing
    SOURCES testing/specs.cpp
    PUBLIC cordon::analysis cordon::bpf cordon::check)
endif()

cordon_test(bpf
  SOURCES
    compile_test.cpp
    generated_test.cpp
    kernel_test.cpp
    range_tree_test.cpp
  LINK cordon::bpf_testing)
