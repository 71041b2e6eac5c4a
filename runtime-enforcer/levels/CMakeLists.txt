# Every level's entry point. What gvisor and microvm need besides is large, so each has a library.
cordon_library(levels
  SOURCES
    filter_mode.cpp
    gvisor/gvisor_level.cpp
    host_level.cpp
    language/language_guards.cpp
    language/language_level.cpp
    level.cpp
    level_guards.cpp
    microvm/microvm_level.cpp
    mount_facts.cpp
    namespace/namespace_level.cpp
    process/metadata_broker.cpp
    process/process_guards.cpp
    process/process_level.cpp
    process/process_view.cpp
  PUBLIC cordon::monitor
  PRIVATE
    cordon::admission cordon::analysis cordon::egress cordon::gvisor cordon::microvm cordon::observe
    cordon::lapse cordon::leftovers cordon::live_covers cordon::targets)

cordon_test(process_level END_TO_END SOURCES process/process_level_run_test.cpp LINK cordon::site)

cordon_add_folders()
