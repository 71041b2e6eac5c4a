cordon_library(tiers
  SOURCES
    git_facts.cpp
    namespace_tier.cpp
    run.cpp
    unenforced.cpp
  PUBLIC cordon::policy cordon::store
  PRIVATE cordon::supervise cordon::targets)
