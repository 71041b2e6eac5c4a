cordon_test(protocol_rules END_TO_END
  SOURCES git_run_test.cpp mcp_run_test.cpp
  LINK cordon::vm_testing cordon::world)
if(CORDON_TESTS)
  add_test(NAME "protocol_rules: level microvm" COMMAND protocol_rules_test "[slow]")
  set_tests_properties("protocol_rules: level microvm" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
