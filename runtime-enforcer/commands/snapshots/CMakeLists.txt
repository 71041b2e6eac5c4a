cordon_library(snapshots
  SOURCES roll_back.cpp snapshots.cpp
  PUBLIC cordon::calls cordon::snapshot_service)

cordon_test(snapshots END_TO_END
  SOURCES forks_run_test.cpp snapshots_run_test.cpp
  LINK cordon::vm_testing cordon::world nlohmann_json::nlohmann_json)
if(CORDON_TESTS)
  add_test(NAME "snapshots: other kernels" COMMAND snapshots_test "[slow]")
  set_tests_properties("snapshots: other kernels" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
