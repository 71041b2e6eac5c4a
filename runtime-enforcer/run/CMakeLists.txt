cordon_library(run
  SOURCES
    denial_list.cpp
    denial_text.cpp
    failure_notes.cpp
    git_facts.cpp
    home_mounts.cpp
    report_file.cpp
    reported_run.cpp
    run.cpp
    run_report.cpp
    swapped_program.cpp
    terminal_description.cpp
    unenforced.cpp
  PUBLIC cordon::admission cordon::control cordon::levels
  PRIVATE
    cordon::alerts_service cordon::analysis cordon::egress cordon::git_service
    cordon::image cordon::journal cordon::keep cordon::live_covers
    cordon::limits cordon::overlay cordon::python_service cordon::snapshot_service
    cordon::tool_rules
    cordon::vm_image)

cordon_test(advice END_TO_END SOURCES advice_run_test.cpp LINK cordon::vm_testing cordon::world)
if(CORDON_TESTS)
  add_test(NAME "advice: level microvm" COMMAND advice_test "[slow]")
  set_tests_properties("advice: level microvm" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
cordon_test(run_report END_TO_END
  SOURCES report_run_test.cpp LINK cordon::world nlohmann_json::nlohmann_json)
