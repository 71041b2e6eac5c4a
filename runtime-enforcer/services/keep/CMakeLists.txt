cordon_library(keep
  SOURCES keep_service.cpp kept_folder.cpp
  PUBLIC cordon::monitor
  PRIVATE cordon::journal)

cordon_test(keep_run END_TO_END
  SOURCES keep_run_test.cpp LINK cordon::site cordon::vm_testing)
if(CORDON_TESTS)
  add_test(NAME "keep_run: level microvm" COMMAND keep_run_test "[slow]")
  set_tests_properties("keep_run: level microvm" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
