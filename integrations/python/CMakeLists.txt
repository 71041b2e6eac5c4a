# The Python package is not built here. These are its tests.
if(NOT CORDON_TESTS)
  return()
endif()

function(python_test name label)
  add_test(NAME "python package: ${name}" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tests/run" ${ARGN})
  set_tests_properties("python package: ${name}" PROPERTIES
    LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "CORDON_PROGRAM=$<TARGET_FILE:cordon>")
endfunction()

foreach(name approvals async commands files lifetime processes snapshots)
  python_test(${name} e2e system test_${name}.py)
endforeach()

python_test("Inspect" slow frameworks frameworks/test_inspect.py)
python_test("Inspect's conformance suite" slow frameworks frameworks/test_inspect_suite.py)
python_test("deepagents" slow frameworks frameworks/test_deepagents.py)
python_test("deepagents' conformance suite" slow frameworks frameworks/test_deepagents_suite.py)
python_test("deepagents 0.6" slow deepagents-0.6
  frameworks/test_deepagents.py frameworks/test_deepagents_suite.py)
python_test("the OpenAI Agents SDK" slow frameworks frameworks/test_openai_agents.py)
python_test("the adapters' types" slow frameworks frameworks/test_types.py)
