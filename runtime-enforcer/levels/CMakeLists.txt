cordon_library(tiers
  SOURCES
    filter_mode.cpp
    git_facts.cpp
    gvisor_tier.cpp
    host_tier.cpp
    language_tier.cpp
    level_guards.cpp
    microvm_tier.cpp
    mount_facts.cpp
    namespace_tier.cpp
    process_tier.cpp
    run.cpp
    unenforced.cpp
  PUBLIC cordon::operator cordon::policy cordon::store cordon::supervise
  PRIVATE
    cordon::alerts_service cordon::egress cordon::gvisor cordon::image cordon::limits cordon::observe
    cordon::operator_config cordon::overlay cordon::plan_cache cordon::process_level
    cordon::python_service
    cordon::microvm cordon::targets)
