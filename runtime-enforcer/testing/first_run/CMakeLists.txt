cordon_test(first_run END_TO_END SOURCES first_run_test.cpp
  LINK cordon::conformance_testing cordon::private_network cordon::vm_testing)

function(slow_first_run test name)
  add_test(NAME "first_run: ${test}" COMMAND first_run_test "${name}")
  set_tests_properties("first_run: ${test}" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000 ${ARGN})
endfunction()

set(quick "Claude Code" Codex "Gemini CLI" opencode npm pip uv Rust Chromium PostgreSQL ssh)
set(slow Aider Go Maven Gradle "Claude Code at level gvisor")
foreach(name IN LISTS slow ITEMS "Codex at level microvm")
  slow_first_run("${name}" "${name}")
endforeach()
foreach(name IN LISTS quick slow)
  slow_first_run("${name}, following the advice" "${name}" ENVIRONMENT CORDON_FOLLOW_ADVICE=1)
endforeach()
