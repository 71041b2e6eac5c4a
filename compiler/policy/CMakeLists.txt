cordon_library(policy
  SOURCES
    evaluate.cpp
    feature.cpp
    filter_spec.cpp
    policy.cpp
  PUBLIC cordon::support)
