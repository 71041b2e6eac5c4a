cordon_library(tiers
  SOURCES
    git_facts.cpp
    namespace_tier.cpp
    run.cpp
    unenforced.cpp
  PUBLIC cordon::policy cordon::store
  PRIVATE
    cordon::alerts_service cordon::egress cordon::limits cordon::operator_config cordon::image cordon::overlay
    cordon::supervise cordon::targets)
