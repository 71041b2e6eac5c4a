cordon_library(overlay
  SOURCES
    bases.cpp
    change_set.cpp
    git_refs.cpp
    guards.cpp
    kept_runs.cpp
    overlay_service.cpp
    own_files.cpp
    saved_layers.cpp
    scan.cpp
    size_watch.cpp
    stand_ins.cpp
    survey.cpp
  PUBLIC cordon::limits cordon::monitor cordon::saved_files
  PRIVATE cordon::admission)

cordon_test(overlay SOURCES overlay_test.cpp LINK cordon::overlay)
cordon_test(overlay_run END_TO_END SOURCES overlay_run_test.cpp LINK cordon::site cordon::vm_testing)
if(CORDON_TESTS)
  add_test(NAME "overlay_run: level microvm" COMMAND overlay_run_test "[slow]")
  set_tests_properties("overlay_run: level microvm" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
