cordon_library(lapse
  SOURCES lapse_service.cpp read_watch.cpp
  PUBLIC cordon::monitor
  PRIVATE cordon::egress cordon::live_covers)

cordon_test(lapse_run END_TO_END SOURCES lapse_run_test.cpp LINK cordon::vm_testing cordon::world)
if(CORDON_TESTS)
  add_test(NAME "lapse_run: other kernels" COMMAND lapse_run_test "[slow]")
  set_tests_properties("lapse_run: other kernels" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
