cordon_library(analysis
  SOURCES
    diagram.cpp
    filter_diagram.cpp
    prove.cpp
    rule_diagram.cpp
    syscall_conflicts.cpp
  PUBLIC cordon::policy)
