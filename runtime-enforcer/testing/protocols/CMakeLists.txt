cordon_test(protocol_rules END_TO_END
  SOURCES git_run_test.cpp mcp_run_test.cpp
  LINK cordon::vm_testing cordon::world)
