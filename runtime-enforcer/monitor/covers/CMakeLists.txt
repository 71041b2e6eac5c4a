cordon_library(live_covers
  SOURCES
    call_gate.cpp
    check_exposure.cpp
    cover_service.cpp
    exposure.cpp
    folder_watch.cpp
    git_excludes.cpp
    git_leftovers.cpp
    git_query.cpp
    git_safety.cpp
    live_covers.cpp
    opens_under_way.cpp
    own_names.cpp
    replace_file.cpp
    shadowed_files.cpp
    tracked_files.cpp
    vet_own.cpp
  PUBLIC cordon::observe
  PRIVATE cordon::admission)

cordon_test(live_covers END_TO_END
  SOURCES git_run_test.cpp live_covers_run_test.cpp LINK cordon::vm_testing cordon::world)
if(CORDON_TESTS)
  add_test(NAME "live_covers: level microvm" COMMAND live_covers_test "[slow]")
  set_tests_properties("live_covers: level microvm" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
