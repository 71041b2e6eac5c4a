cordon_test(first_run END_TO_END SOURCES first_run_test.cpp
  LINK cordon::conformance_testing cordon::private_network cordon::vm_testing)
foreach(name Aider Go Maven Gradle "Claude Code at level gvisor" "Codex at level microvm")
  add_test(NAME "first_run: ${name}" COMMAND first_run_test "${name}")
  set_tests_properties("first_run: ${name}" PROPERTIES LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endforeach()
