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
  PUBLIC cordon::monitor
  PRIVATE cordon::targets)

cordon_test(limits END_TO_END SOURCES guest_test.cpp limits_test.cpp
  LINK cordon::limits cordon::site nlohmann_json::nlohmann_json)

# guest_test(NAME LABEL FILTER [OPTION] PROGRAMS target...)
# Runs the cases that FILTER picks, of each test program, in one boot of tools/guest.
function(guest_test name label filter)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "PROGRAMS")
  set(command "${PROJECT_SOURCE_DIR}/tools/guest" ${arg_UNPARSED_ARGUMENTS})
  list(APPEND command --with "${PROJECT_BINARY_DIR}/libexec")
  set(script "status=0")
  foreach(target IN ITEMS cordon probe ${arg_PROGRAMS})
    list(APPEND command --with "$<TARGET_FILE:${target}>")
  endforeach()
  foreach(target IN LISTS arg_PROGRAMS)
    string(APPEND script "\n'$<TARGET_FILE:${target}>' '${filter}' || [ $? = 77 ] || status=1")
  endforeach()
  add_test(NAME "guest: ${name}" COMMAND ${command} -- sh -c "${script}\nexit $status")
  set_tests_properties("guest: ${name}" PROPERTIES
    LABELS ${label} RESOURCE_LOCK guest SKIP_RETURN_CODE 77 TIMEOUT 2000)
endfunction()

if(CORDON_TESTS)
  guest_test("cgroup v2" e2e "[v2]" PROGRAMS limits_test doctor_command_test)
  guest_test("systemd" e2e "[systemd]" --systemd PROGRAMS limits_test doctor_command_test)
  guest_test("cgroup v1" e2e "[v1]" --cgroup-v1 PROGRAMS limits_test)
  # That one case walks all of /usr, which takes the guest minutes.
  guest_test("the enforcer on the distribution's kernel" slow "~[.]~globs match*" PROGRAMS enforcer_test observe_test)
endif()
