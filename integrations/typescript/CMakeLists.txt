if(CORDON_TESTS)
  add_test(NAME "typescript: the package against the server"
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test/run" "${PROJECT_BINARY_DIR}")
  set_tests_properties("typescript: the package against the server" PROPERTIES
                       LABELS e2e SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
