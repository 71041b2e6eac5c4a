cordon_library(starter
  SOURCES project.cpp starter_policy.cpp
  PUBLIC cordon::support
  PRIVATE cordon::format cordon::syntax)
