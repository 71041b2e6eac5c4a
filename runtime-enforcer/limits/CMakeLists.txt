cordon_library(limits
  SOURCES
    cgroup.cpp
    cgroup_service.cpp
    file_size_service.cpp
    hit_log.cpp
    limits_service.cpp
    output_service.cpp
    own_cgroups.cpp
    run_group.cpp
    sampler.cpp
    systemd_scope.cpp
    v2_parent.cpp
  PUBLIC cordon::supervise
  PRIVATE cordon::targets)

cordon_test(limits END_TO_END SOURCES guest_test.cpp limits_test.cpp
  LINK cordon::limits cordon::site nlohmann_json::nlohmann_json)
